package listener

import (
	"net"
	"syscall"

	"github.com/l5net/l5/internal/sys/netlink"
	"github.com/l5net/l5/internal/sys/sock"
)

// watchIfBlocking returns nil unless an accept on ln would block in the kernel.
func watchIfBlocking(ln *net.TCPListener) watch {
	if w := sock.WatchIfBlocking(ln); w != nil {
		return w
	}
	return nil
}

func dialSelf(ln *net.TCPListener, arrived func()) placeholder {
	if d := sock.DialSelf(ln, arrived); d != nil {
		return d
	}
	return nil
}

// isQueued reports whether p is known to be in the kernel's queue.
func isQueued(p placeholder) bool {
	source, target := p.Addresses()
	return target.IsValid() && netlink.AwaitsAccept(target, source)
}

func reusesPort(ln syscall.Conn) bool { return sock.ReusesPort(ln) }

func queued(ln *net.TCPListener) int { return sock.Queued(ln) }
