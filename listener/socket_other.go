//go:build !linux

package listener

import "net"

// With no door, nothing is taken ahead of Accept, so neither matters.

func watchIfBlocking(*net.TCPListener) watch { return nil }

func readable(*net.TCPListener) bool { return true }
