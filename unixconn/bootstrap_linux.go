package unixconn

import (
	"io"
	"net"
	"time"

	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/sys/sock"
	"github.com/l5net/l5/internal/wire"
)

// The TCP connection carries what the Unix socket cannot say: notices of the read
// buffer's size, since SO_RCVBUF does nothing there, and then an end mark. They are
// few, so they stay in the TCP socket and are only peeked at.

// A Unix socket cannot be reset on purpose, and reports a close with unread
// bytes as a reset even after a half-close. So an end whose close would be
// misread first sends a mark, which is a byte of these bits.
const (
	finished = 1 << iota // it had called CloseWrite
	aborted
)

// tooManyBytes is one more than a peer may send.
const tooManyBytes = wire.MaxNotices*wire.NoticeSize + 2

// sendNotice tells the peer of a new size. The last that can be sent withdraws the
// bound, which might otherwise stay below a later size.
func (c *conn) sendNotice(size wire.BufferSize) {
	if !c.takesNotices || size == c.noticed || c.notices == wire.MaxNotices {
		return
	}
	if c.notices++; c.notices == wire.MaxNotices {
		size = 0
	}
	c.noticed = size
	_, _ = c.tcp.Write(size.AppendNotice(nil))
}

func (c *conn) sendMark(mark byte) {
	if tcp, ok := c.tcp.(interface{ SetNoDelay(bool) error }); ok && c.notices > 0 {
		_ = tcp.SetNoDelay(true) // or the mark could wait for a notice's ACK, and be lost
	}
	_, _ = c.tcp.Write([]byte{mark})
}

// peerBuffer returns the size of the peer's read buffer, or 0. A wrapper cannot be
// read without a wait, so behind one it is always 0.
func (c *conn) peerBuffer() int {
	size, _ := wire.CutNotices(sock.Waiting(c.tcp, tooManyBytes))
	return size.Bytes()
}

// mark returns the bits that the peer has sent on the TCP connection, or 0.
// Anything else there is data that has bypassed the link, which is a reset.
func (c *conn) mark() byte {
	var sent string
	if _, bare := c.tcp.(*net.TCPConn); bare {
		sent = sock.Waiting(c.tcp, tooManyBytes)
	} else if !c.asked && sock.Ready(c.fd, unix.POLLHUP) {
		// A wrapper can only be read. The TCP socket closes right after the Unix
		// one, so this waits only if both ends have merely finished writing.
		c.asked = true
		_ = c.tcp.SetReadDeadline(time.Now().Add(20 * time.Millisecond))
		var b [tooManyBytes]byte
		n, _ := io.ReadFull(c.tcp, b[:])
		sent = string(b[:n])
	}
	switch _, sent = wire.CutNotices(sent); {
	case sent == "":
		return 0
	case len(sent) > 1 || sent[0] == 0 || sent[0] > finished|aborted:
		return aborted
	}
	return sent[0]
}
