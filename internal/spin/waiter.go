package spin

import (
	"runtime"
	"time"

	"github.com/l5net/l5/internal/sys/mono"
)

const (
	// defaultBudget is how long one wait may poll. It exceeds the time that a
	// sleeping peer takes to wake and answer, or two sleepers would never get
	// back to polling.
	defaultBudget = 100 * time.Microsecond

	// budgetPerParked extends the budget. It is about what a sleep and a wake-up
	// cost the two ends, which giving up would cost for each parked waiter.
	budgetPerParked = 25 * time.Microsecond

	// maxOverrun bounds a wait whose poller seldom gets to poll, because other
	// goroutines keep the CPUs busy. It spans several time slices: many waiters
	// that fall asleep are slow to wake, and their peers then do the same.
	maxOverrun = 50 * time.Millisecond

	// pollSpan is how long a poller polls between yields.
	pollSpan = 5 * time.Microsecond

	// loneSpan is how long a lone wait polls before it yields the CPU to other
	// threads as well. Doing so sooner keeps both ends on one CPU.
	loneSpan = 15 * time.Microsecond

	// Waits that keep ending at once still yield to other threads, and to other
	// goroutines, this often. The latter wakes a thread, so costs more.
	maxHoldCPU = 200 * time.Microsecond
	maxHoldP   = time.Millisecond

	// pollsPerLook is how many polls pass between looks at the clock.
	pollsPerLook = 64

	// These bound the skippers, as powers of two. A wasted pollSpan costs little.
	paysLevels  = 10
	eagerLevels = 6
)

// A Condition is what a Waiter waits for.
type Condition interface {
	// Done reports whether the wait is over. now is a recent mono.Now. The
	// poller calls it for a parked waiter, but never beside its owner.
	Done(now time.Duration) bool
}

// A Waiter is one direction of one connection. One goroutine at a time uses it.
type Waiter struct {
	cond   Condition
	group  *PollGroup
	budget time.Duration // negative if it never polls

	pays  skipper // whether to poll at all
	eager skipper // whether to poll before the first yield

	since   time.Duration // mono.Now when this wait began
	began   time.Duration // the group's spent time when this wait began
	outcome chan outcome  // from the poller, while this one is parked
}

type outcome uint8

const (
	done outcome = iota
	expired
	promoted
)

// Init prepares w to wait for c in g.
func (w *Waiter) Init(g *PollGroup, c Condition) {
	*w = Waiter{cond: c, group: g, budget: defaultBudget}
	mono.Outside(func() { w.outcome = make(chan outcome, 1) })
}

// SetBudget sets how long each wait may poll. 0 keeps the default, and a
// negative budget turns polling off.
func (w *Waiter) SetBudget(budget time.Duration) {
	if budget != 0 {
		w.budget = min(budget, time.Hour) // sums of it must not overflow
	}
}

// Wait polls for a bounded time, or not at all, and reports whether the
// condition came true. If not, the caller sleeps.
func (w *Waiter) Wait() bool {
	if w.budget < 0 {
		return false
	}
	if w.yieldWait() {
		return true
	}
	now := mono.Now()
	if !w.group.busy(now, 2*w.budget) || !w.pays.due() {
		return false
	}
	over := w.poll(now)
	w.pays.record(over, paysLevels)
	return over
}

func (w *Waiter) poll(now time.Duration) bool {
	g, v := w.group, promoted
	w.since = now
	if g.join(w) {
		w.began = g.spent
	} else if v = <-w.outcome; v == promoted {
		now = mono.Now()
	}
	if v == promoted {
		v = w.pollForGroup(now)
		g.leave()
	}
	return v == done
}

// pollForGroup polls for w and for the parked waiters until w's own wait ends.
func (w *Waiter) pollForGroup(now time.Duration) outcome {
	g := w.group
	if now-g.yieldedCPU >= maxHoldCPU {
		g.yieldThread(now)
		now = mono.Now()
	}
	// Often the goroutine that will cause the answer has yet to run, as in
	// net/http's client. Polling first only delays it.
	yieldAt := now
	eager := now-g.yielded < maxHoldP && w.eager.due()
	if eager {
		yieldAt += pollSpan
	}
	for yieldedCPU := false; ; {
		alone := g.waiters.Load() == 1
		for range pollsPerLook {
			if w.cond.Done(now) {
				if eager {
					w.eager.record(true, eagerLevels)
				}
				g.noteHandoff(yieldedCPU, now)
				return done
			}
			if !alone || now >= yieldAt {
				break
			}
		}
		yieldedCPU = false
		woke := !alone && g.sweep(now)
		later := mono.Now()
		g.spent += later - now
		now = later
		if g.overspent(w, now) {
			return expired
		}
		if woke || now >= yieldAt {
			if eager {
				w.eager.record(false, eagerLevels)
				eager = false
			}
			if !woke && (!alone || g.spent-w.began >= loneSpan && now >= g.keepCPUUntil) {
				g.yieldThread(now)
				yieldedCPU = alone
			}
			runtime.Gosched()
			g.resetYields()
			g.allowed.Store(spareCPU())
			now = mono.Now()
			g.yielded, yieldAt = now, now+pollSpan
		}
	}
}

// Briefly polls cond for a short while, if there is a CPU to spare, and reports
// whether it came true. It is for a wait that happens once, such as a step of a
// handshake, where no history says whether polling pays.
func Briefly(cond func() bool) bool {
	now := mono.Now()
	if !spareCPU() || contention.active(now) {
		return false
	}
	for end := now + defaultBudget; !cond(); timedYield(now) {
		if now = mono.Now(); now > end {
			return false
		}
	}
	return true
}

// skipper skips something that keeps failing, twice as many times after each
// failure in a row, up to a bound.
type skipper struct{ skip, level uint16 }

func (s *skipper) due() bool {
	if s.skip == 0 {
		return true
	}
	s.skip--
	return false
}

func (s *skipper) record(success bool, maxLevel uint16) {
	if success {
		s.level = 0
	} else {
		s.skip = 1<<s.level - 1
		s.level = min(s.level+1, maxLevel)
	}
}
