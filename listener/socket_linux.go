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

func readable(ln *net.TCPListener) bool { return sock.Readable(ln) }
