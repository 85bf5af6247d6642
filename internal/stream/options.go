package stream

import (
	"net"
	"time"

	"github.com/l5net/l5/internal/link"
)

// The socket options go to the bootstrap socket, where they read back as set,
// and where keep-alives still watch the peer's host.

// set applies an option if the bootstrap connection is a real TCP socket. A
// wrapped listener's may not be.
func (c *Conn) set(apply func(*net.TCPConn) error) error {
	if err := c.s.open(); err != nil {
		return c.s.opError("set", err)
	}
	if tcp, ok := c.s.tcp.(*net.TCPConn); ok {
		return apply(tcp)
	}
	return nil
}

// SetLinger with 0 makes Close reset the connection. Other values restore the
// default, under which written bytes are delivered after Close.
func (c *Conn) SetLinger(sec int) error {
	c.s.abort.Store(sec == 0)
	return c.set(func(*net.TCPConn) error { return nil })
}

// SetNoDelay is as on a *net.TCPConn, but writes are never delayed.
func (c *Conn) SetNoDelay(noDelay bool) error {
	return c.set(func(t *net.TCPConn) error { return t.SetNoDelay(noDelay) })
}

// SetKeepAlive is as on a *net.TCPConn.
func (c *Conn) SetKeepAlive(on bool) error {
	return c.set(func(t *net.TCPConn) error { return t.SetKeepAlive(on) })
}

// SetKeepAlivePeriod is as on a *net.TCPConn.
func (c *Conn) SetKeepAlivePeriod(d time.Duration) error {
	return c.set(func(t *net.TCPConn) error { return t.SetKeepAlivePeriod(d) })
}

// SetKeepAliveConfig is as on a *net.TCPConn.
func (c *Conn) SetKeepAliveConfig(config net.KeepAliveConfig) error {
	return c.set(func(t *net.TCPConn) error { return t.SetKeepAliveConfig(config) })
}

// SetReadBuffer bounds what the peer can write ahead of Read.
func (c *Conn) SetReadBuffer(bytes int) error {
	c.s.setBuffer(link.Read, bytes)
	return c.set(func(t *net.TCPConn) error { return t.SetReadBuffer(bytes) })
}

// SetWriteBuffer bounds what Write takes ahead of the peer's reads.
func (c *Conn) SetWriteBuffer(bytes int) error {
	c.s.setBuffer(link.Write, bytes)
	return c.set(func(t *net.TCPConn) error { return t.SetWriteBuffer(bytes) })
}

func (s *state) setBuffer(d link.Dir, bytes int) {
	if bytes < 0 { // the kernel takes it for unsigned
		bytes = link.MaxDepth
	}
	s.bufferMu.Lock()
	defer s.bufferMu.Unlock()
	if s.open() == nil {
		s.excuse(func() { s.link.SetBuffer(d, min(max(bytes, 1), link.MaxDepth)) })
	}
}
