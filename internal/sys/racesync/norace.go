//go:build !race

package racesync

// BeforeSend does nothing without the race detector.
func BeforeSend() {}

// AfterReceive does nothing without the race detector.
func AfterReceive() {}
