//go:build !linux

package testenv

// Only the tests for Linux start peers.
func servePeer() {}
