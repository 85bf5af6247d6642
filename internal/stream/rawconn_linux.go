package stream

import (
	"errors"
	"io"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/mono"
	"github.com/l5net/l5/internal/racesync"
)

const (
	// A raw read shows up to firstView of the waiting bytes, twice TCP's first
	// receive buffer. That doubles up to maxView while the callback takes none.
	firstView, maxView = 256 << 10, 4 << 20

	// retryAfter paces a callback that asks to wait although the stream is
	// ready, for which no wake-up would come.
	retryAfter = time.Millisecond
)

// SyscallConn returns raw access to the connection.
//
// Control gets the bootstrap TCP socket, for its options. That socket carries
// no data, so Read and Write get a stand-in that behaves as the stream would:
// pools peek at it to see whether a connection is idle, closed or has data.
func (c *Conn) SyscallConn() (syscall.RawConn, error) { return rawConn{c}, nil }

// rawConn must not be package net's type, or io.Copy would splice to the
// bootstrap socket.
type rawConn struct{ c *Conn }

func (r rawConn) wrap(op string, err error) error {
	runtime.KeepAlive(r.c)
	if err != nil {
		err = r.c.s.opError(op, err)
	}
	return err
}

func (r rawConn) Control(f func(fd uintptr)) error {
	s := r.c.s
	if err := s.open(); err != nil {
		return r.wrap("raw-control", err)
	}
	tcp, ok := s.tcp.(syscall.Conn)
	if !ok { // a wrapped listener hides the socket
		_, err := showOutgoing(0, true, f)
		return r.wrap("raw-control", err)
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return err
	}
	defer runtime.KeepAlive(r.c)
	defer s.audit()
	s.expose(raw)
	return raw.Control(f)
}

func (r rawConn) Read(f func(fd uintptr) bool) error {
	s := r.c.s
	s.rd.mu.Lock()
	defer s.rd.mu.Unlock()
	done := false
	call := func(fd uintptr) { done = f(fd) }
	for view := firstView; ; {
		if err := s.rd.check(); err != nil {
			return r.wrap("raw-read", err)
		}
		end := s.hold(view)
		taken, err := s.rawRead(end, call)
		switch {
		case done || err != nil:
			return r.wrap("raw-read", err)
		case taken > 0:
		case end == nil && len(s.held) < view:
			s.rd.wait()
		case end == nil && view < maxView:
			view *= 2
		default:
			mono.Sleep(retryAfter)
		}
	}
}

// hold moves waiting bytes from the link to s.held, until that has most. It
// returns the link's error if the stream ends behind them.
func (s *state) hold(most int) (end error) {
	defer racesync.AfterReceive()
	s.rd.checkBell()
	for n := 1; n > 0 && len(s.held) < most && s.rd.Met(0); {
		s.held = slices.Grow(s.held, 512)
		n, end = s.tryRead(s.held[len(s.held):min(cap(s.held), most)])
		s.held = s.held[:len(s.held)+n]
	}
	return end
}

// rawRead shows s.held and end to f. What f takes counts as read.
func (s *state) rawRead(end error, f func(fd uintptr)) (taken int, err error) {
	if len(s.held) == 0 && end == nil {
		return 0, showIdle(f)
	}
	reset := errors.Is(end, link.ErrReset)
	if reset && s.resetSeen.Load() {
		end = io.EOF
	}
	taken, reported, err := showIncoming(s.held, end, f)
	if s.release(taken); reset && reported {
		s.resetSeen.Store(true)
	}
	return taken, err
}

func (r rawConn) Write(f func(fd uintptr) bool) error {
	s := r.c.s
	racesync.BeforeSend()
	s.wr.mu.Lock()
	defer s.wr.mu.Unlock()
	done := false
	call := func(fd uintptr) { done = f(fd) }
	for {
		s.audit()
		if err := s.wr.check(); err != nil {
			return r.wrap("raw-write", err)
		}
		room, ended := s.room()
		written, err := showOutgoing(room, ended, call)
		if err == nil && len(written) > 0 {
			err = s.push(written)
		}
		switch {
		case done || err != nil:
			return r.wrap("raw-write", err)
		case len(written) > 0:
		case room == 0 && !ended:
			s.wr.wait()
		default:
			mono.Sleep(retryAfter)
		}
	}
}

// room returns how many bytes push can take now, and whether it ever will again.
func (s *state) room() (room int, ended bool) {
	if s.wr.stop.Load()&shut != 0 {
		return 0, true
	}
	if _, err := s.link.TryWrite(nil); err != nil && !errors.Is(err, link.ErrInFlight) {
		return 0, true
	}
	return s.link.Room(), false
}

// push writes bytes that a callback has been told are written. So neither a
// deadline nor Close may keep them from the link, only end the wait for the device.
func (s *state) push(p []byte) error {
	err := s.link.Push(p)
	s.wr.count(len(p))
	for ; errors.Is(err, link.ErrInFlight); _, err = s.link.TryWrite(nil) {
		if s.wr.halted() {
			s.link.Abandon()
			return nil
		}
		s.wr.wait()
	}
	if err != nil {
		return s.translate(err, "write", errPipe)
	}
	return nil
}
