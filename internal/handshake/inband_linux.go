package handshake

import (
	"net"
	"time"

	"github.com/l5net/l5/internal/sys/sock"
)

// Inband returns the TCP connection as a Channel. It carries the hello, and what
// follows if no Unix socket joins the ends.
func Inband(c net.Conn) Channel {
	if tcp, ok := c.(*net.TCPConn); ok {
		return &socketChannel{connChannel{c}, tcp}
	}
	return &wrapperChannel{connChannel: connChannel{c}}
}

type connChannel struct{ conn net.Conn }

// Send does not wait: a handshake is far smaller than a socket's buffer.
func (c connChannel) Send(p []byte, _ int) error {
	_, err := c.conn.Write(p)
	return err
}

func (c connChannel) SetReadDeadline(t time.Time) error { return c.conn.SetReadDeadline(t) }

// Close leaves the connection as the application expects to find it.
func (c connChannel) Close() { _ = c.conn.SetReadDeadline(time.Time{}) }

// These two concern knocks, which never travel in band.
func (connChannel) HungUp() bool   { return false }
func (connChannel) StopReceiving() {}

type socketChannel struct {
	connChannel
	tcp *net.TCPConn
}

func (c *socketChannel) TryReceive(p []byte) (n, passed int, err error) {
	n, err = sock.TryRead(c.tcp, p)
	return n, sock.NoFD, err
}

func (c *socketChannel) Readable() bool { return sock.Readable(c.tcp) }

func (c *socketChannel) Await(done func() bool) error {
	raw, err := c.tcp.SyscallConn()
	if err != nil {
		return err
	}
	return raw.Read(func(uintptr) bool { return done() })
}

// wrapperChannel has only a blocking Read to work with. Await reads as much as
// TryReceive last asked for, so nothing past a message's end is taken.
type wrapperChannel struct {
	connChannel
	asked int
	got   []byte
}

func (c *wrapperChannel) TryReceive(p []byte) (n, passed int, err error) {
	n = copy(p, c.got)
	c.got, c.asked = c.got[n:], len(p)
	return n, sock.NoFD, nil
}

func (*wrapperChannel) Readable() bool { return false }

func (c *wrapperChannel) Await(done func() bool) error {
	for !done() {
		buf := make([]byte, c.asked)
		n, err := c.conn.Read(buf)
		if c.got = buf[:n]; n == 0 && err != nil {
			return err
		}
	}
	return nil
}
