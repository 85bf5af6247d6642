package stream

import (
	"sync/atomic"
	"time"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/sys/mono"
)

// A sleeper is the part of a halfConn that the package comment's diagram uses.
type sleeper struct {
	bell   link.Bell // the link's for this direction, or else local; constant
	local  localBell
	asleep atomic.Bool
	at     link.Bell // where it sleeps or last slept, or nil; stored under state.sleepMu

	// These are guarded by halfConn.mu.
	onRing  func(uintptr) bool // checkReady, bound once
	checked bool               // checkReady has run in this sleep
}

// wait returns when the direction's call may be able to go on.
func (h *halfConn) wait() {
	woke := h.s.profile.Woke
	if h.s.profile.NoPolling || !h.spin.Wait(woke != nil && woke.Load() && woke.Swap(false)) {
		h.publish()
		h.s.checkBypass()
		h.sleep(0)
	}
}

// ready is the link's Ready, unless a raw write needs more.
func (h *halfConn) ready() bool {
	l := h.s.link
	return l.Ready(h.dir) && (!h.needsRoom.Load() || l.Room() > 0)
}

// Done implements spin.Condition.
func (h *halfConn) Done(now time.Duration) bool {
	at := h.deadline.Load()
	return h.ready() || h.stop.Load() != 0 || at != 0 && at <= int64(now)
}

// sleep blocks until a ring, the deadline or interrupt. With a pause other than 0
// it ignores the link and a half-close, and blocks for that long at most.
func (h *halfConn) sleep(pause time.Duration) {
	if h.onRing == nil {
		h.onRing = h.checkReady
	}
	if h.local.rung == nil && (pause != 0 || h.bell == &h.local) {
		mono.Outside(func() { h.local.rung = make(chan struct{}, 1) })
	}
	h.asleep.Store(true)
	defer h.asleep.Store(false)

	h.s.sleepMu.Lock()
	bell, done, stop, until := h.bell, h.onRing, h.stop.Load(), time.Duration(h.deadline.Load())
	if pause != 0 {
		bell, done, stop = &h.local, func(uintptr) bool { return false }, stop&^shut
		if end := mono.Now() + pause; until == 0 || end < until {
			until = end
		}
	}
	if stop != 0 {
		h.s.sleepMu.Unlock()
		return
	}
	h.at, h.checked = bell, false
	bell.SetDeadline(until)
	h.s.sleepMu.Unlock()

	bell.Wait(done)
}

// checkReady runs before a sleep and after each ring, and reports whether the
// sleep is over. Any ring ends it, since the next try is as cheap as a look.
func (h *halfConn) checkReady(uintptr) bool {
	if h.checked {
		return true
	}
	h.checked = true
	h.s.link.Arm(h.dir)
	return h.ready()
}

func (s *state) half(dir link.Dir) *halfConn {
	if dir == link.Read {
		return &s.rd
	}
	return &s.wr
}

// wake rings a direction's local bell. It takes no lock, so a link may hold its own.
func (s *state) wake(dir link.Dir) {
	if h := s.half(dir); h.asleep.Load() {
		h.local.ring()
	}
}

// halt adds a stop bit and wakes the direction.
func (h *halfConn) halt(bit uint32) {
	h.stop.Or(bit)
	h.interrupt()
}

// interrupt ends h's sleep. A call that polls, or has yet to choose its bell,
// sees the caller's change by itself.
func (h *halfConn) interrupt() {
	if h.asleep.Load() {
		h.s.sleepMu.Lock()
		defer h.s.sleepMu.Unlock()
		if h.at != nil {
			h.at.SetDeadline(link.LongAgo)
		}
	}
}

// localBell is a link.Bell that is rung from inside this process. It keeps one
// ring for the next Wait. Only its sleeper uses deadline and timer.
type localBell struct {
	rung     chan struct{} // made before asleep is first set for a sleep here
	deadline time.Duration
	timer    *mono.Timer
}

func (b *localBell) ring() {
	select {
	case b.rung <- struct{}{}:
	default:
	}
}

func (b *localBell) SetDeadline(at time.Duration) {
	if at == link.LongAgo {
		b.ring()
	} else {
		b.deadline = at
	}
}

func (b *localBell) Wait(done func(uintptr) bool) {
	if done(0) {
		return
	}
	if b.deadline != 0 {
		if left := b.deadline - mono.Now(); b.timer == nil {
			b.timer = mono.AfterFunc(left, b.ring)
		} else {
			b.timer.Reset(left)
		}
		defer b.timer.Stop()
	}
	<-b.rung
}

func (*localBell) Check() {}
