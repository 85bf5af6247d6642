package stream

import (
	"errors"
	"io"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/sys/racesync"
)

const (
	// A raw read shows up to firstView of the waiting bytes, twice TCP's first
	// receive buffer. They are copied for each call, so that figure then follows
	// what the callbacks take, or wait for.
	minView, firstView, maxView = 4 << 10, 256 << 10, 4 << 20

	// A callback may ask to wait although the link is ready, and then no wake-up
	// would come. It is called again after a pause, which doubles each time.
	minPause, maxPause = 50 * time.Microsecond, 100 * time.Millisecond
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
	return s.expose(raw, f)
}

func (r rawConn) Read(f func(fd uintptr) bool) error {
	s := r.c.s
	s.rd.mu.Lock()
	defer s.rd.mu.Unlock()
	done := false
	call := func(fd uintptr) { done = f(fd) }
	for pause := minPause; ; {
		if err := s.rd.check(); err != nil {
			return r.wrap("raw-read", err)
		}
		view := s.view
		end := s.hold(view)
		taken, err := s.rawRead(view, end, call)
		more := len(s.held) >= view
		if taken > 0 {
			s.view = min(max(4*taken, minView), maxView)
		} else if more && (!done || view < firstView) {
			s.view = min(max(2*view, firstView), maxView)
		}
		switch {
		case done || err != nil:
			return r.wrap("raw-read", err)
		case taken > 0, more && view < maxView:
		case !more && end == nil:
			s.rd.wait()
		default:
			s.rd.sleep(pause)
			pause = min(2*pause, maxPause)
		}
	}
}

// hold moves waiting bytes from the link to s.held, until that has most. It
// returns the link's error if the stream ends behind them.
func (s *state) hold(most int) (end error) {
	defer racesync.AfterReceive()
	s.rd.bell.Check()
	for n := 1; n > 0 && len(s.held) < most && s.rd.Done(0); {
		s.held = slices.Grow(s.held, 512)
		n, end = s.tryRead(s.held[len(s.held):min(cap(s.held), most)])
		s.held = s.held[:len(s.held)+n]
		s.heldShown.Set(len(s.held))
	}
	return end
}

// rawRead shows f up to view bytes of s.held, and end if it follows them. What f
// takes counts as read.
func (s *state) rawRead(view int, end error, f func(fd uintptr)) (taken int, err error) {
	if len(s.held) == 0 && end == nil {
		return 0, showIdle(f)
	}
	reset := errors.Is(end, link.ErrReset)
	if reset && s.resetSeen.Load() {
		end = io.EOF
	}
	taken, reported, err := showIncoming(s.held[:min(len(s.held), view)], end, f)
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
	for pause := minPause; ; {
		s.checkBypass()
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
			pause = minPause
		case room == 0 && !ended:
			s.wr.needsRoom.Store(true)
			s.wr.wait()
			s.wr.needsRoom.Store(false)
		default:
			s.wr.sleep(pause)
			pause = min(2*pause, maxPause)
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

var errCutShort = errors.New("l5net: bytes that a raw write had accepted were never sent")

// push writes bytes that a callback has been told are written. So neither a
// deadline nor Close may keep them from the link, only end the wait for the device.
func (s *state) push(p []byte) error {
	n, err := s.link.Push(p)
	s.wr.count(n)
	if err == nil && n < len(p) { // the callback has got past the stand-in's limit
		if _, err = s.write(p[n:], false); err != nil && s.wr.halted() {
			s.fail(errCutShort)
		}
		return err
	}
	_, err = s.awaitDevice(err)
	return err
}
