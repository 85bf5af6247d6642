//go:build !linux

package listener

import "net"

// With no door, nothing is taken ahead of Accept, so none of these matters.

func watchIfBlocking(*net.TCPListener) watch { return nil }

func dialSelf(*net.TCPListener, func()) placeholder { return nil }

func isQueued(placeholder) bool { return false }

func queued(*net.TCPListener) int { return 0 }
