package nettest

import (
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"time"
)

// extendedConn is the part of *net.TCPConn that libraries look for.
type extendedConn interface {
	net.Conn
	io.ReaderFrom
	io.WriterTo
	syscall.Conn
	CloseRead() error
	CloseWrite() error
	SetLinger(sec int) error
	SetNoDelay(noDelay bool) error
	SetKeepAlive(keepAlive bool) error
	SetKeepAlivePeriod(d time.Duration) error
	SetKeepAliveConfig(config net.KeepAliveConfig) error
	SetReadBuffer(bytes int) error
	SetWriteBuffer(bytes int) error
}

type filer interface {
	File() (*os.File, error)
}

func extended(t *testing.T, c net.Conn) extendedConn {
	t.Helper()
	e, ok := c.(extendedConn)
	if !ok {
		t.Fatalf("%T lacks one of CloseRead, CloseWrite, ReadFrom, WriteTo, SyscallConn and *net.TCPConn's setters", c)
	}
	return e
}

func testMethods(t *testing.T, a, _ net.Conn) {
	extended(t, a)
	_, isTCP := a.(*net.TCPConn)
	if _, hasFile := a.(filer); hasFile && !isTCP {
		t.Fatalf("%T has a File method, whose descriptor would bypass it", a)
	}
}

type setterResult struct {
	name string
	err  error
}

// callSetters calls every setter, with values that leave c usable.
func callSetters(c extendedConn) []setterResult {
	return []setterResult{
		{"SetDeadline", c.SetDeadline(farOff())},
		{"SetReadDeadline", c.SetReadDeadline(farOff())},
		{"SetWriteDeadline", c.SetWriteDeadline(farOff())},
		{"SetLinger", c.SetLinger(-1)},
		{"SetNoDelay(false)", c.SetNoDelay(false)},
		{"SetNoDelay(true)", c.SetNoDelay(true)},
		{"SetKeepAlive(false)", c.SetKeepAlive(false)},
		{"SetKeepAlive(true)", c.SetKeepAlive(true)},
		{"SetKeepAlivePeriod", c.SetKeepAlivePeriod(time.Minute)},
		{"SetKeepAliveConfig", c.SetKeepAliveConfig(net.KeepAliveConfig{
			Enable: true, Idle: time.Minute, Interval: time.Minute, Count: 3,
		})},
		{"SetReadBuffer", c.SetReadBuffer(64 << 10)},
		{"SetWriteBuffer", c.SetWriteBuffer(64 << 10)},
	}
}

func testSetters(t *testing.T, a, b net.Conn) {
	for _, s := range callSetters(extended(t, a)) {
		must(t, s.name, s.err)
	}
	exchange(t, a, b)
}

func tcpAddr(t *testing.T, addr net.Addr) *net.TCPAddr {
	t.Helper()
	tcp, ok := addr.(*net.TCPAddr)
	if !ok || tcp == nil || tcp.Port == 0 {
		t.Fatalf("got address %v (%T), want a *net.TCPAddr with a port", addr, addr)
	}
	return tcp
}

func wantSameAddr(t *testing.T, what string, got, want net.Addr) {
	t.Helper()
	if tcpAddr(t, got).String() != tcpAddr(t, want).String() {
		t.Fatalf("%s is %v, want %v", what, got, want)
	}
}

func testAddresses(t *testing.T, a, b net.Conn) {
	local, remote := b.RemoteAddr(), b.LocalAddr()
	wantSameAddr(t, "LocalAddr", a.LocalAddr(), local)
	wantSameAddr(t, "RemoteAddr", a.RemoteAddr(), remote)
	must(t, "Close", a.Close())
	wantSameAddr(t, "LocalAddr after Close", a.LocalAddr(), local)
	wantSameAddr(t, "RemoteAddr after Close", a.RemoteAddr(), remote)
}
