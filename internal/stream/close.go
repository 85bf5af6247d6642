package stream

import (
	"net"
	"os"
	"runtime"

	"github.com/l5net/l5/internal/sys/racesync"
)

// Close implements net.Conn.
func (c *Conn) Close() error {
	c.cleanup.Stop()
	if !c.s.close() {
		return c.s.opError("close", net.ErrClosed)
	}
	return nil
}

// close reports whether this call was the one that closed.
func (s *state) close() bool {
	if s.closing.Swap(true) {
		return false
	}
	racesync.BeforeSend()
	s.rd.halt(closed)
	s.wr.halt(closed)

	// Halted calls leave at once, and later ones stop before the link.
	s.rd.mu.Lock()
	s.wr.mu.Lock()
	s.bufferMu.Lock()
	abort := s.abort.Load() || len(s.held) > 0 || s.fault.Load() != nil
	s.rd.publish()
	s.wr.publish()
	s.unlist()
	s.bufferMu.Unlock()
	s.wr.mu.Unlock()
	s.rd.mu.Unlock()
	s.setOpen(false)

	if cause := s.bypass(); cause != nil {
		if abort = true; s.onBypass != nil {
			s.onBypass(cause) // before the peer can dial again
		}
	}
	s.link.Close(abort)
	s.entry.Close()
	Reset(s.tcp)
	return true
}

// Reset closes c so that the peer sees ECONNRESET, if c knows how. A TCP socket
// closed this way leaves no port in TIME_WAIT.
func Reset(c net.Conn) {
	if l, ok := c.(interface{ SetLinger(sec int) error }); ok {
		_ = l.SetLinger(0)
	}
	_ = c.Close()
}

// open returns net.ErrClosed after Close.
func (s *state) open() error {
	if s.closing.Load() {
		return net.ErrClosed
	}
	return nil
}

// CloseRead makes Read return EOF where it would have waited. The peer is not
// told.
func (c *Conn) CloseRead() error {
	if err := c.s.open(); err != nil {
		return c.s.opError("close", err)
	}
	c.s.rd.halt(shut)
	return nil
}

// CloseWrite ends the outgoing stream: the peer reads EOF after the last byte.
func (c *Conn) CloseWrite() error {
	defer runtime.KeepAlive(c)
	s := c.s
	racesync.BeforeSend()
	s.wr.halt(shut)
	s.wr.mu.Lock()
	defer s.wr.mu.Unlock()
	if err := s.open(); err != nil {
		return s.opError("close", err)
	}
	if s.checkBypass(); s.fault.Load() != nil {
		return s.opError("close", *s.fault.Load()) // the stream must not seem whole
	}
	if err := s.link.CloseWrite(); err != nil {
		return s.opError("close", os.NewSyscallError("shutdown", err))
	}
	return nil
}
