package unixconn

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/ledger"
	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/sys/mono"
	"github.com/l5net/l5/internal/sys/sock"
	"github.com/l5net/l5/internal/wire"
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
func (*conn) Check()                             {}

func (b writeBell) SetDeadline(at time.Duration) {
	_ = b.socket.SetWriteDeadline(mono.Deadline(at))
	if at != link.LongAgo && b.woken.Swap(false) {
		_ = b.socket.SetWriteDeadline(mono.Deadline(link.LongAgo))
	}
}

// wakeWriter ends the writer's sleep, or its next one. A larger SO_SNDBUF would do
// so only at four times the queue.
func (c *conn) wakeWriter() {
	c.woken.Store(true)
	_ = c.socket.SetWriteDeadline(mono.Deadline(link.LongAgo))
}

// conn implements link.Link.
type conn struct {
	socket *sock.Unix
	raw    syscall.RawConn // socket's
	fd     int             // likewise
	tcp    net.Conn

	buffer sendBuffer
	woken  atomic.Bool // by wakeWriter, since the last sleep began

	// Only SetBuffer and Close use these.
	takesNotices bool            // the peer does
	notices      int             // sent so far
	noticed      wire.BufferSize // in the last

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

// List implements link.Listed.
func (c *conn) List(*ledger.Entry) ledger.Path { return ledger.Path{Source: ledger.Socket, FD: c.fd} }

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
	return c.writeGrowing(p, func(need int) bool { return c.buffer.fit(need, c.peerBuffer(), toWrite) })
}

// writeGrowing goes on after a short write for as long as grow makes room.
func (c *conn) writeGrowing(p []byte, grow func(need int) bool) (n int, err error) {
	n, err = c.write(p)
	for err == nil && n < len(p) && grow(len(p)-n) {
		var more int
		more, err = c.write(p[n:])
		n += more
	}
	return n, err
}

// write takes what the send buffer has room for.
func (c *conn) write(p []byte) (int, error) {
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
	return min(len(p), link.MaxDepth), nil
}

// rawRoom is what Room tries to have, since a raw write never comes up short.
const rawRoom = 256 << 10

// Room leaves half of what is free for the kernel's bookkeeping.
func (c *conn) Room() int {
	if c.buffer.fit(rawRoom+link.Overshoot, c.peerBuffer(), toPoll); !c.Ready(link.Write) {
		return 0
	}
	return max(c.buffer.free()/2-link.Overshoot, link.MinRoom)
}

func (c *conn) Push(p []byte) (int, error) {
	forced := false
	n, err := c.writeGrowing(p, func(need int) bool {
		forced = true
		return c.buffer.force(need)
	})
	if forced {
		c.buffer.Recount(true)
	}
	return n, err
}

func (c *conn) Ready(d link.Dir) bool {
	if d == link.Read {
		return sock.Ready(c.fd, unix.POLLIN)
	}
	return sock.Ready(c.fd, unix.POLLOUT)
}

func (*conn) Arm(link.Dir) {}

func (c *conn) SetBuffer(d link.Dir, size int) {
	if d == link.Write {
		c.buffer.set(size)
	} else {
		c.sendNotice(wire.BufferSizeOf(size))
	}
}

// Abandon has nothing to take back: what the socket took is already the peer's.
func (c *conn) Abandon() { c.spent = false }

func (c *conn) CloseWrite() error {
	c.shut = true
	_ = unix.Shutdown(c.fd, unix.SHUT_WR)
	return nil
}

func (c *conn) Close(abort bool) {
	var mark byte
	if c.shut {
		mark |= finished
	}
	lingers := c.unread(unix.SIOCOUTQ) > mayLeave
	if abort || lingers && c.unread(unix.SIOCINQ) > 0 { // a shutdown does not reset for those
		mark |= aborted
	}
	if mark != 0 {
		c.sendMark(mark)
	}
	if lingers {
		c.linger()
	} else {
		c.free()
	}
}

func (c *conn) free() {
	c.buffer.close()
	c.socket.Close()
	budget.Descriptors.Add(-1)
}
