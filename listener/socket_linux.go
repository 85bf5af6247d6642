package listener

import (
	"net"

	"github.com/l5net/l5/internal/sock"
)

// watchIfBlocking returns nil unless an accept on ln would block in the kernel.
func watchIfBlocking(ln *net.TCPListener) watch {
	if w := sock.WatchIfBlocking(ln); w != nil {
		return w
	}
	return nil
}

func dialSelf(ln *net.TCPListener) placeholder {
	if d := sock.DialSelf(ln); d != nil {
		return d
	}
	return nil
}

func queued(ln *net.TCPListener) int { return sock.Queued(ln) }
