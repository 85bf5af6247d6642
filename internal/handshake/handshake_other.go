//go:build !linux

package handshake

// A SideChannel is never made here, where no transport exists.
type SideChannel struct{}
