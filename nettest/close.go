package nettest

import (
	"bytes"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"testing"
)

func testCallsAfterClose(t *testing.T, a, b net.Conn) {
	c := extended(t, a)
	raw, err := c.SyscallConn()
	must(t, "SyscallConn", err)
	// Being closed beats both waiting data and an expired deadline.
	leaveUnread(t, b, a)
	must(t, "SetDeadline", a.SetDeadline(longAgo))
	must(t, "Close", a.Close())

	wantReadError(t, a, net.ErrClosed)
	_, err = a.Read(nil)
	wantOpError(t, "Read(nil)", err, "read", net.ErrClosed)
	wantWriteError(t, a, note, net.ErrClosed)
	wantWriteError(t, a, nil, net.ErrClosed)

	wantOpError(t, "Close", a.Close(), "close", net.ErrClosed)
	wantOpError(t, "CloseRead", c.CloseRead(), "close", net.ErrClosed)
	wantOpError(t, "CloseWrite", c.CloseWrite(), "close", net.ErrClosed)
	for _, s := range callSetters(c) {
		wantOpError(t, s.name, s.err, "set", net.ErrClosed)
	}

	_, err = c.ReadFrom(bytes.NewReader(note))
	wantCause(t, "ReadFrom", err, net.ErrClosed)
	_, err = c.WriteTo(io.Discard)
	wantCause(t, "WriteTo", err, net.ErrClosed)
	wantCause(t, "RawConn.Control", raw.Control(func(uintptr) {}), net.ErrClosed)
	wantCause(t, "RawConn.Read", raw.Read(func(uintptr) bool { return true }), net.ErrClosed)
	wantCause(t, "RawConn.Write", raw.Write(func(uintptr) bool { return true }), net.ErrClosed)
}

func testCloseWakesCalls(t *testing.T, a, _ net.Conn) {
	// The second call of each kind waits behind the first, not for the peer.
	reads := []*call{startRead(a).blocked(t), startRead(a).blocked(t)}
	writes := []*call{startFlood(a).blocked(t), startFlood(a).blocked(t)}
	must(t, "Close", a.Close())
	for _, read := range reads {
		read.fails(t, "read", net.ErrClosed)
	}
	for _, write := range writes {
		write.fails(t, "write", net.ErrClosed)
	}
}

// testCloseWithBacklog wants Close to return while the peer reads nothing, and
// the backlog to arrive all the same.
func testCloseWithBacklog(t *testing.T, a, b net.Conn) {
	write := startFlood(a).blocked(t)
	must(t, "SetWriteDeadline", a.SetWriteDeadline(longAgo))
	sent := write.fails(t, "write", os.ErrDeadlineExceeded)
	startClose(a).succeeds(t)
	receive(t, b, pattern(sent))
	wantEOF(t, b)
}

func startClose(c net.Conn) *call {
	return start("Close", func() (int, error) { return 0, c.Close() })
}

// A gate is a reader and writer whose calls wait until it opens.
type gate struct {
	entered, opened chan struct{}
	enter, open     func()
}

func newGate() *gate {
	g := &gate{entered: make(chan struct{}), opened: make(chan struct{})}
	g.enter = sync.OnceFunc(func() { close(g.entered) })
	g.open = sync.OnceFunc(func() { close(g.opened) })
	return g
}

func (g *gate) Read(p []byte) (int, error) { return g.Write(p) }

func (g *gate) Write(p []byte) (int, error) {
	g.enter()
	<-g.opened
	return len(p), nil
}

// wantCloseOvertakes closes c while a copy is held up in the caller's own code.
func wantCloseOvertakes(t *testing.T, c net.Conn, name string, copyWith func(*gate) (int64, error)) {
	t.Helper()
	g := newGate()
	defer g.open()
	copying := start(name, func() (int, error) {
		n, err := copyWith(g)
		return int(n), err
	})
	select {
	case <-g.entered:
	case <-copying.done:
		t.Fatalf("%s returned %v without using its argument", name, copying.err)
	}
	startClose(c).succeeds(t)
	g.open()
	_, err := copying.wait(t)
	wantCause(t, name, err, net.ErrClosed)
}

func testCloseDuringReadFrom(t *testing.T, a, _ net.Conn) {
	c := extended(t, a)
	wantCloseOvertakes(t, a, "ReadFrom", func(g *gate) (int64, error) { return c.ReadFrom(g) })
}

func testCloseDuringWriteTo(t *testing.T, a, b net.Conn) {
	c := extended(t, a)
	send(t, b, note)
	wantCloseOvertakes(t, a, "WriteTo", func(g *gate) (int64, error) { return c.WriteTo(g) })
}

func testPeerClosed(t *testing.T, a, b net.Conn) {
	exchange(t, a, b)
	read := startRead(a).blocked(t)
	must(t, "Close", b.Close())
	read.hitsEOF(t)
	wantPeerGone(t, a)
}

func testPeerClosedUnread(t *testing.T, a, b net.Conn) {
	leaveUnread(t, a, b)
	send(t, b, note)
	must(t, "Close", b.Close())
	receive(t, a, note)
	wantReadError(t, a, syscall.ECONNRESET)
	for range 2 {
		wantEOF(t, a)
		wantWriteError(t, a, note, syscall.EPIPE)
	}
}

func testPeerClosedDuringWrite(t *testing.T, a, b net.Conn) {
	leaveUnread(t, a, b)
	write := startFlood(a).blocked(t)
	must(t, "Close", b.Close())
	write.fails(t, "write", syscall.ECONNRESET)
	// The reset is reported once, to whichever call comes first.
	wantWriteError(t, a, note, syscall.EPIPE)
	wantEOF(t, a)
}

func testPeerLingerZero(t *testing.T, a, b net.Conn) {
	must(t, "SetLinger", extended(t, b).SetLinger(0))
	must(t, "Close", b.Close())
	wantReadError(t, a, syscall.ECONNRESET)
}
