package stream

import (
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/sys/mono"
)

// sleepers lets both sides of a connection sleep on one bell. The first to
// sleep waits for the bell in the netpoller. If the other sleeps too, it waits
// on a channel, and the first passes on every ring and its own leaving.
// With no bell, both wait on their channels, and with a duplex both wait on it.
type sleepers struct {
	bell   link.Bell
	duplex link.Duplex
	raw    syscall.RawConn

	mu     sync.Mutex
	atBell *side // guarded by mu, as is the bell's deadline
}

// sleep is one side's part of sleepers.
type sleep struct {
	// asleep is stored before the side looks at its stop bits and deadline,
	// and rouse loads it after they change: one of the two sees the other.
	asleep atomic.Bool

	// These are made before asleep is first set.
	nudge  chan struct{}
	listen func(uintptr) bool

	// These are guarded by side.mu.
	timer *mono.Timer
	slept bool
}

func (z *sleepers) init(bell link.Bell) {
	if z.bell = bell; bell != nil {
		z.raw, _ = bell.SyscallConn() // a bell is open until the link closes
	}
	z.duplex, _ = bell.(link.Duplex)
}

// wake is the bell of a link that has none.
func (s *state) wake(d link.Dir) {
	if d == link.Read {
		s.rd.nudge()
	} else {
		s.wr.nudge()
	}
}

// wait returns when the side's call may be able to go on.
func (d *side) wait() {
	if d.s.sleepers.duplex != nil || !d.spin.Wait() {
		d.publish()
		d.s.audit()
		d.park()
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

// fallAsleep has rouse and nudge reach the side, until asleep is cleared.
func (d *side) fallAsleep() {
	if d.sleep.nudge == nil {
		mono.Outside(func() { d.sleep.nudge = make(chan struct{}, 1) })
		if d.sleep.listen = d.listen; d.s.sleepers.duplex != nil {
			d.sleep.listen = d.listenAtDuplex
		}
	}
	d.sleep.asleep.Store(true)
}

func (d *side) park() {
	z := &d.s.sleepers
	d.fallAsleep()
	defer d.sleep.asleep.Store(false)

	z.mu.Lock()
	if d.stop.Load() != 0 {
		z.mu.Unlock()
		return
	}
	deadline := time.Duration(d.deadline.Load())
	if z.duplex != nil {
		d.setDuplexDeadline(expiry(deadline))
		z.mu.Unlock()
		d.parkAtDuplex()
		return
	}
	if z.atBell != nil || z.bell == nil {
		z.mu.Unlock()
		d.parkBehind(deadline)
		return
	}
	z.atBell = d
	_ = z.bell.SetReadDeadline(expiry(deadline))
	z.mu.Unlock()

	_ = z.raw.Read(d.sleep.listen) // an error is a time-out: the caller looks again

	z.mu.Lock()
	z.atBell = nil
	z.mu.Unlock()
	d.other().nudge()
}

// listen runs before the side sleeps at the bell, and after each ring. It
// reports whether the wait is over.
func (d *side) listen(uintptr) bool {
	if d.ready() {
		return true
	}
	d.s.sleepers.bell.Check()
	d.other().nudge()
	d.s.link.Arm(d.dir)
	return d.ready()
}

// checkBell notices a peer that died, for a call that does not get to sleep.
// The check may swallow a ring before the netpoller has seen its edge.
func (d *side) checkBell() {
	if bell := d.s.sleepers.bell; bell != nil {
		bell.Check()
		d.other().rouse()
	}
}

// parkBehind sleeps until something else nudges the side.
func (d *side) parkBehind(deadline time.Duration) {
	if d.s.link.Arm(d.dir); !d.ready() {
		d.awaitNudge(deadline)
	}
}

// awaitNudge also returns at deadline, unless that is 0.
func (d *side) awaitNudge(deadline time.Duration) {
	if deadline != 0 {
		if left := deadline - mono.Now(); d.sleep.timer == nil {
			d.sleep.timer = mono.AfterFunc(left, d.nudge)
		} else {
			d.sleep.timer.Reset(left)
		}
		defer d.sleep.timer.Stop()
	}
	<-d.sleep.nudge
}

func (d *side) other() *side {
	if d.dir == link.Read {
		return &d.s.wr
	}
	return &d.s.rd
}

// nudge wakes the side if it sleeps on its channel.
func (d *side) nudge() {
	if d.sleep.asleep.Load() {
		select {
		case d.sleep.nudge <- struct{}{}:
		default:
		}
	}
}

// halt adds a stop bit and wakes the side.
func (d *side) halt(bit uint32) {
	d.stop.Or(bit)
	d.rouse()
}

// rouse wakes the side wherever it sleeps. A polling side needs no waking.
func (d *side) rouse() {
	if !d.sleep.asleep.Load() {
		return
	}
	z := &d.s.sleepers
	z.mu.Lock()
	switch {
	case z.duplex != nil:
		d.setDuplexDeadline(expiry(longAgo))
		d.nudge() // it may only pause
	case z.atBell == d:
		_ = z.bell.SetReadDeadline(expiry(longAgo))
	default:
		d.nudge()
	}
	z.mu.Unlock()
}
