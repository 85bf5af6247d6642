//go:build !linux

package handshake

// A Knock never comes here, where no transport exists.
type Knock struct{}
