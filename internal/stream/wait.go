package stream

import (
	"sync/atomic"
	"time"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/sys/mono"
)

// A sleeper is the part of a side that the package comment's diagram uses.
type sleeper struct {
	bell   link.Bell // the link's for this direction, or else local; constant
	local  localBell
	asleep atomic.Bool
	at     link.Bell // where it sleeps, or nil; stored under state.sleepMu

	// These are guarded by side.mu.
	listener func(uintptr) bool // listen, bound once
	listened bool               // in this sleep
}

// wait returns when the side's call may be able to go on.
func (d *side) wait() {
	if d.s.profile.NoPolling || !d.spin.Wait() {
		d.publish()
		d.s.audit()
		d.sleep(0)
	}
}

// ready is the link's Ready, unless a raw write needs more.
func (d *side) ready() bool {
	l := d.s.link
	return l.Ready(d.dir) && (!d.needsRoom.Load() || l.Room() > 0)
}

// Met implements spin.Condition.
func (d *side) Met(now time.Duration) bool {
	if d.ready() {
		return true
	}
	at := d.deadline.Load()
	return d.stop.Load() != 0 || at != 0 && at <= int64(now)
}

// sleep blocks until a ring, the deadline or rouse. With a pause other than 0 it
// ignores the link and a half-close, and blocks for that long at most.
func (d *side) sleep(pause time.Duration) {
	if d.listener == nil {
		mono.Outside(func() { d.local.rung = make(chan struct{}, 1) })
		d.listener = d.listen
	}
	d.asleep.Store(true)
	defer d.asleep.Store(false)

	d.s.sleepMu.Lock()
	bell, done, stop, until := d.bell, d.listener, d.stop.Load(), time.Duration(d.deadline.Load())
	if pause != 0 {
		bell, done, stop = &d.local, func(uintptr) bool { return false }, stop&^shut
		if end := mono.Now() + pause; until == 0 || end < until {
			until = end
		}
	} else if d.other().at == bell {
		bell = &d.local
	}
	if stop != 0 {
		d.s.sleepMu.Unlock()
		return
	}
	d.at, d.listened = bell, false
	bell.SetDeadline(until)
	d.s.sleepMu.Unlock()

	bell.Wait(done)

	d.s.sleepMu.Lock()
	d.at = nil
	d.s.sleepMu.Unlock()
	d.passOn(bell)
}

// listen runs before the side sleeps, and after each ring. It reports whether
// the sleep is over. A ring of a shared bell may be for the other direction. A
// ring of any other ends the sleep, since the next try is as cheap as a look.
func (d *side) listen(uintptr) bool {
	if shared := d.at == d.other().bell; shared && d.ready() || !shared && d.listened {
		return true
	}
	d.listened = true
	d.at.Check() // the netpoller forgets edges from before the Wait
	d.passOn(d.at)
	d.s.link.Arm(d.dir)
	return d.ready()
}

// passOn wakes the other direction, if it may be waiting for its turn at bell.
func (d *side) passOn(bell link.Bell) {
	if other := d.other(); other.bell == bell {
		d.s.wake(other.dir)
	}
}

// checkBell notices a peer that died, for a call that does not get to sleep. The
// check may swallow a ring that the other direction waits for.
func (d *side) checkBell() {
	if d.bell.Check(); d.other().bell == d.bell {
		d.other().rouse()
	}
}

func (s *state) side(dir link.Dir) *side {
	if dir == link.Read {
		return &s.rd
	}
	return &s.wr
}

func (d *side) other() *side { return d.s.side(1 - d.dir) }

// wake rings a direction's local bell. It takes no lock, so a link may hold its own.
func (s *state) wake(dir link.Dir) {
	if d := s.side(dir); d.asleep.Load() {
		d.local.ring()
	}
}

// halt adds a stop bit and wakes the side.
func (d *side) halt(bit uint32) {
	d.stop.Or(bit)
	d.rouse()
}

// rouse ends the side's sleep. A side that polls, or has yet to choose its bell,
// sees the caller's change by itself.
func (d *side) rouse() {
	if d.asleep.Load() {
		d.s.sleepMu.Lock()
		defer d.s.sleepMu.Unlock()
		if d.at != nil {
			d.at.SetDeadline(longAgo)
		}
	}
}

// localBell is a link.Bell that is rung from inside this process. It keeps one
// ring for the next Wait. Only its sleeper uses deadline and timer.
type localBell struct {
	rung     chan struct{} // made before asleep is first set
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
	if at == longAgo {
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
