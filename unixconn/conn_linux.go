package unixconn

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/sys/mono"
	"github.com/l5net/l5/internal/sys/sock"
)

// A Unix socket cannot be reset on purpose, and reports a close with unread
// bytes as a reset even after a half-close. So an end whose close would be
// misread first sends a byte of these bits on the TCP connection.
const (
	finished = 1 << iota // it had called CloseWrite
	aborted
)

// The link's own socket is both of its bells: the netpoller keeps a reader and a
// writer apart.
type (
	readBell  struct{ *conn }
	writeBell struct{ *conn }
)

func (b readBell) Wait(done func(uintptr) bool)  { _ = b.raw.Read(done) }
func (b writeBell) Wait(done func(uintptr) bool) { _ = b.raw.Write(done) }
func (b readBell) SetDeadline(at time.Duration)  { _ = b.socket.SetReadDeadline(mono.Deadline(at)) }
func (b writeBell) SetDeadline(at time.Duration) { _ = b.socket.SetWriteDeadline(mono.Deadline(at)) }
func (*conn) Check()                             {}

// conn implements link.Link.
type conn struct {
	socket *sock.Unix
	raw    syscall.RawConn // socket's
	fd     int             // likewise
	tcp    net.Conn

	// Only calls in the Write direction, and Close, use these.
	shut  bool // by CloseWrite
	spent bool // no further write succeeds after the peer's clean end

	mu    sync.Mutex // guards the rest
	end   byte       // the peer's, as far as it is known
	asked bool       // mark has read
}

func (c *conn) Attach(func(link.Dir)) link.Profile {
	return link.Profile{Bells: [2]link.Bell{readBell{c}, writeBell{c}}, NoPolling: true, ReadsTCP: true}
}

// peerEnd returns how the peer has ended, after a call that ended with err.
func (c *conn) peerEnd(err error) byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	// The kernel reports unread bytes once, to either direction.
	if pending, _ := unix.GetsockoptInt(c.fd, unix.SOL_SOCKET, unix.SO_ERROR); pending != 0 || errors.Is(err, unix.ECONNRESET) {
		c.end |= aborted
	}
	c.end |= c.mark()
	if err == nil && c.end == 0 { // a read has seen EOF
		c.end = finished
	}
	return c.end
}

// mark returns the bits that the peer has sent on the TCP connection, or 0.
// Anything else there is data that has bypassed the link, which is a reset.
func (c *conn) mark() byte {
	var sent string
	if _, bare := c.tcp.(*net.TCPConn); bare {
		sent = sock.Waiting(c.tcp, 2)
	} else if !c.asked && sock.Ready(c.fd, unix.POLLHUP) {
		// A wrapper can only be read. The TCP socket closes right after the Unix
		// one, so this waits only if both ends have merely finished writing.
		c.asked = true
		_ = c.tcp.SetReadDeadline(time.Now().Add(20 * time.Millisecond))
		var b [2]byte
		n, _ := c.tcp.Read(b[:])
		sent = string(b[:n])
	}
	switch {
	case sent == "":
		return 0
	case len(sent) > 1 || sent[0] == 0 || sent[0] > finished|aborted:
		return aborted
	}
	return sent[0]
}

func (c *conn) TryRead(p []byte) (int, error) {
	switch n, err := unix.Read(c.fd, p); {
	case n > 0:
		return n, nil
	case errors.Is(err, unix.EAGAIN), errors.Is(err, unix.EINTR):
		return 0, nil
	case err != nil && !errors.Is(err, unix.ECONNRESET):
		return 0, os.NewSyscallError("read", err)
	case c.peerEnd(err) == aborted:
		return 0, link.ErrReset
	}
	return 0, io.EOF
}

func (c *conn) TryWrite(p []byte) (int, error) {
	n, err := unix.Write(c.fd, p)
	switch {
	case err == nil, errors.Is(err, unix.EAGAIN), errors.Is(err, unix.EINTR):
		n = max(n, 0)
		c.spent = n < len(p) // the rest of this write is no first one
		return n, nil
	case !errors.Is(err, unix.EPIPE) && !errors.Is(err, unix.ECONNRESET):
		return 0, os.NewSyscallError("write", err)
	}
	switch end := c.peerEnd(err); {
	case end == aborted:
		return 0, link.ErrReset
	case end&aborted != 0, c.spent:
		return 0, syscall.EPIPE
	}
	c.spent = len(p) > 0 // as on TCP, the first write after a clean end succeeds
	return min(len(p), wantBuffer), nil
}

// Room leaves half of what is free for the kernel's bookkeeping.
func (c *conn) Room() int {
	if !c.Ready(link.Write) {
		return 0
	}
	size, _ := unix.GetsockoptInt(c.fd, unix.SOL_SOCKET, unix.SO_SNDBUF)
	used, _ := unix.IoctlGetInt(c.fd, unix.SIOCOUTQ)
	return max((size-used)/2-link.Overshoot, link.MinRoom)
}

func (c *conn) Push(p []byte) (int, error) { return c.TryWrite(p) }

func (c *conn) Ready(d link.Dir) bool {
	if d == link.Read {
		return sock.Ready(c.fd, unix.POLLIN)
	}
	return sock.Ready(c.fd, unix.POLLOUT)
}

func (*conn) Arm(link.Dir) {}

// Abandon has nothing to take back: what the socket took is already the peer's.
func (c *conn) Abandon() { c.spent = false }

func (c *conn) CloseWrite() {
	c.shut = true
	_ = unix.Shutdown(c.fd, unix.SHUT_WR)
}

func (c *conn) Close(abort bool) {
	var mark byte
	if c.shut {
		mark |= finished
	}
	if abort {
		mark |= aborted
	}
	if mark != 0 {
		_, _ = c.tcp.Write([]byte{mark})
	}
	c.socket.Close()
	budget.Descriptors.Add(-1)
}

func (*conn) SetBuffer(link.Dir, int) {}
