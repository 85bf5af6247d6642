package handshake

import (
	"cmp"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/l5net/l5/internal/stream"
	"github.com/l5net/l5/internal/sys/sock"
	"github.com/l5net/l5/internal/wire"
)

// A guard watches the first bytes of a connection that was taken to be plain. A
// hello that comes late must not reach the application, so it resets the connection.

// Guard returns c with a guard.
func Guard(c net.Conn) net.Conn { return guard(c, firstBytes{}) }

// guard is Guard for a wrapper from which first has been read already.
func guard(c net.Conn, first firstBytes) net.Conn {
	if tcp, ok := c.(*net.TCPConn); ok {
		return &guardedTCP{TCPConn: tcp}
	}
	return &guardedConn{Conn: c, firstBytes: first}
}

func resetForHello(c net.Conn, op string) error {
	stream.Reset(c)
	return &net.OpError{
		Op: op, Net: "tcp", Source: c.LocalAddr(), Addr: c.RemoteAddr(),
		Err: os.NewSyscallError("read", syscall.ECONNRESET),
	}
}

// guardedTCP only peeks. It never holds a byte, so whoever reaches its socket
// finds the whole stream there.
type guardedTCP struct {
	*net.TCPConn
	cleared atomic.Bool // the stream does not start with a hello
}

func (c *guardedTCP) Read(p []byte) (int, error) {
	if len(p) > 0 && !c.cleared.Load() {
		err := peekMagic(c.TCPConn)
		if err == nil {
			return 0, resetForHello(c.TCPConn, "read")
		}
		if op, failed := errors.AsType[*net.OpError](err); failed {
			op.Op = "read"
			return 0, op
		}
		c.cleared.Store(true)
	}
	return c.TCPConn.Read(p)
}

func (c *guardedTCP) WriteTo(w io.Writer) (int64, error) {
	if c.cleared.Load() {
		return c.TCPConn.WriteTo(w)
	}
	return io.Copy(w, struct{ io.Reader }{c})
}

// SyscallConn hides package net's type until the guard is over, or package os
// would splice from the socket.
func (c *guardedTCP) SyscallConn() (syscall.RawConn, error) {
	raw, err := c.TCPConn.SyscallConn()
	if err != nil || c.cleared.Load() {
		return raw, err
	}
	return guardedRaw{raw, c}, nil
}

type guardedRaw struct {
	syscall.RawConn
	c *guardedTCP
}

// Read shows f an idle socket for as long as a hello could still come.
func (r guardedRaw) Read(f func(fd uintptr) bool) error {
	var isHello bool
	var failed error
	err := r.RawConn.Read(func(fd uintptr) bool {
		if !r.c.cleared.Load() {
			switch found := peekMagicNow(int(fd)); {
			case found == nil:
				isHello = true
				return true
			case errors.Is(found, errTooEarly):
				var idle int
				if idle, failed = sock.Idle(); failed != nil {
					return true
				}
				defer syscall.Close(idle)
				return f(uintptr(idle))
			}
			r.c.cleared.Store(true)
		}
		return f(fd)
	})
	if isHello {
		return resetForHello(r.c.TCPConn, "raw-read")
	}
	return cmp.Or(err, failed)
}

var (
	errNotHello = errors.New("the connection does not start with a hello")
	errTooEarly = errors.New("too few bytes have come to tell")
)

// peekMagic waits until tcp is seen to start as a message does, or not to. It
// consumes nothing, and obeys the read deadline.
func peekMagic(tcp *net.TCPConn) (found error) {
	raw, err := tcp.SyscallConn()
	if err != nil {
		return err
	}
	err = raw.Read(func(fd uintptr) bool {
		found = peekMagicNow(int(fd))
		return !errors.Is(found, errTooEarly)
	})
	return cmp.Or(err, found)
}

func mayBeMagic(first string) bool { return first == wire.Magic[:len(first)] }

func peekMagicNow(fd int) error {
	ended := sock.HungUp(fd) // asked first, so that the peek sees all that came before the end
	switch waiting := sock.Peek(fd, len(wire.Magic)); {
	case waiting == wire.Magic:
		return nil
	case !mayBeMagic(waiting):
		return errNotHello
	case ended:
		return io.ErrUnexpectedEOF
	}
	return errTooEarly
}

// guardedConn is for a wrapper, which can only be read. It has no method that
// leads to a socket, so it may hold bytes.
type guardedConn struct {
	net.Conn

	mu sync.Mutex
	firstBytes
}

// firstBytes is the start of a wrapper's stream.
type firstBytes struct {
	seen    []byte // read, but not yet by the application
	cleared bool
	failure error // of a read, which is reported only once; due after seen
}

// sniff reads until c is seen to start as a message does, or not to.
func (s *firstBytes) sniff(c net.Conn) (isHello bool, err error) {
	for !s.cleared {
		if string(s.seen) == wire.Magic {
			return true, nil
		}
		buf := make([]byte, len(wire.Magic)-len(s.seen))
		n, err := c.Read(buf)
		s.seen = append(s.seen, buf[:n]...)
		s.cleared = !mayBeMagic(string(s.seen)) || err != nil && !errors.Is(err, os.ErrDeadlineExceeded)
		if !s.cleared && err != nil {
			return false, err
		} else if !errors.Is(err, os.ErrDeadlineExceeded) {
			s.failure = err
		}
	}
	return false, nil
}

func (c *guardedConn) Read(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(p) == 0 {
		return c.Conn.Read(p)
	}
	switch isHello, err := c.sniff(c.Conn); {
	case isHello:
		return 0, resetForHello(c.Conn, "read")
	case err != nil:
		return 0, err
	case len(c.seen) > 0:
		n := copy(p, c.seen)
		c.seen = c.seen[n:]
		return n, nil
	case c.failure != nil:
		err, c.failure = c.failure, nil
		return 0, err
	}
	return c.Conn.Read(p)
}
