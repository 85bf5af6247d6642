//go:build !linux

package budget

// Memory returns the bytes of buffers in use, and of registered memory.
func Memory() (buffers, locked int64) { return 0, 0 }

// Release has nothing to give back.
func Release(int64) {}
