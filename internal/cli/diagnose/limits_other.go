//go:build !linux

package diagnose

func checkLimits() []Check { return nil }

func checkLockedMemory() []Check { return nil }
