package unixconn

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/sys/mono"
)

// Unread bytes stay charged to their writer after its close, and not even an abort
// takes them back. Only an open socket shows them, so one with many is shut down and
// kept. Otherwise a server that evicts slow clients would never meet its budget.

const (
	// mayLeave is what may go uncounted: about what TCP leaves in a receive buffer.
	mayLeave = 128 << 10

	// Most readers are about to finish, so the first looks come soon.
	firstLook, lastLook = time.Millisecond, time.Second
)

// unread returns the size of the outgoing or the incoming queue, or 0 if that is not to be had.
func (c *conn) unread(queue uint) int {
	size, _ := unix.IoctlGetInt(c.fd, queue)
	return size
}

// linger frees c once the peer has read enough, or has gone.
func (c *conn) linger() {
	_ = unix.Shutdown(c.fd, unix.SHUT_RDWR)
	for buf, n := make([]byte, 32<<10), 1; n > 0; { // incoming bytes are charged to the peer
		n, _ = unix.Read(c.fd, buf)
	}
	c.look(firstLook)
}

func (c *conn) look(next time.Duration) {
	if c.buffer.Recount(true); c.unread(unix.SIOCOUTQ) <= mayLeave {
		c.free()
	} else {
		mono.AfterFunc(next, func() { c.look(min(2*next, lastLook)) })
	}
}
