package stream

import (
	"net"
	"os"
	"time"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/sys/mono"
)

// A deadline is only a number until a call sleeps on it. net/http sets several
// for each request, and none of them touches a timer.

// SetDeadline implements net.Conn.
func (c *Conn) SetDeadline(t time.Time) error { return c.s.setDeadline(t, &c.s.rd, &c.s.wr) }

// SetReadDeadline implements net.Conn.
func (c *Conn) SetReadDeadline(t time.Time) error { return c.s.setDeadline(t, &c.s.rd) }

// SetWriteDeadline implements net.Conn.
func (c *Conn) SetWriteDeadline(t time.Time) error { return c.s.setDeadline(t, &c.s.wr) }

func (s *state) setDeadline(t time.Time, halves ...*halfConn) error {
	if err := s.open(); err != nil {
		return &net.OpError{Op: "set", Net: s.network, Addr: s.tcp.LocalAddr(), Err: err}
	}
	var at int64
	if !t.IsZero() {
		at = max(int64(mono.At(t)), link.LongAgo)
	}
	for _, h := range halves {
		// A sleeper wakes by itself for the old deadline, if that comes first.
		if old := h.deadline.Swap(at); at != 0 && (old == 0 || at < old) {
			h.interrupt()
		}
	}
	return nil
}

func (h *halfConn) expired() bool {
	at := h.deadline.Load()
	return at != 0 && at <= int64(mono.Now())
}

// timeOut returns the error for an expired deadline.
//
// A reader that polls with short deadlines may never get as far as the bell,
// and so would never learn of its peer's death. A deadline of long ago is no
// poll but an abort, which net/http makes too often to pay a system call for.
func (h *halfConn) timeOut() error {
	if h.deadline.Load() > link.LongAgo {
		h.bell.Check()
	}
	return os.ErrDeadlineExceeded
}
