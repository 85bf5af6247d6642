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

	// pollSpan is how long a poller polls between yields to other goroutines.
	pollSpan = 5 * time.Microsecond

	// minLoan is more than a yield takes by itself, even one that wakes a thread.
	minLoan = 15 * time.Microsecond

	// maxHold is how long waits that keep ending at once may go without such a
	// yield. Each wakes a thread.
	maxHold = time.Millisecond

	// pollsPerLook is how many polls pass between looks at the clock.
	pollsPerLook = 64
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
	eager  account       // for polling before the first yield

	woke    bool          // see Wait
	since   time.Duration // mono.Now when this wait began, plus the time it has lent
	outcome chan outcome  // from the poller, while this one is parked; nil until then
}

type outcome uint8

const (
	done outcome = iota
	expired
	promoted
)

// Init prepares a new w to wait for c in g.
func (w *Waiter) Init(g *PollGroup, c Condition) { w.cond, w.group, w.budget = c, g, defaultBudget }

// SetBudget sets how long each wait may poll. 0 keeps the default, and a
// negative budget turns polling off.
func (w *Waiter) SetBudget(budget time.Duration) {
	if budget != 0 {
		w.budget = min(budget, time.Hour) // multiples of it must not overflow
	}
}

// Wait polls for a bounded time, or not at all, and reports whether the
// condition came true. If not, the caller sleeps. woke says that the caller has
// just had to wake its peer.
func (w *Waiter) Wait(woke bool) bool {
	g := w.group
	if w.budget < 0 || !g.spareCPU.Load() {
		return false
	}
	if !g.polling.paused() && w.yieldWait() {
		return true
	}
	now := mono.Now()
	w.woke = woke
	return g.busy(now, w.budget) && g.polling.due(now) && w.poll(now)
}

func (w *Waiter) poll(now time.Duration) bool {
	g, v := w.group, promoted
	w.since = now
	if !g.join(w) {
		if v = <-w.outcome; v == promoted {
			now = mono.Now()
		}
	}
	if v == promoted {
		v = w.pollForGroup(now)
		g.leave()
	}
	return v == done
}

// prize is about what a sleep and a wake-up at each end add to a round trip through
// a stack such as gRPC's, whose goroutines then have to be woken too.
func (w *Waiter) prize() time.Duration { return w.budget / 4 * 3 }

// worth is what polling has saved, if it ends w's wait now. With a peer that sleeps, or
// that needed this CPU, it can only pay for itself. So the credit always comes from two
// ends that run at once.
func (w *Waiter) worth(gaveWay bool, now time.Duration) time.Duration {
	if w.woke || gaveWay {
		return min(w.prize(), now-w.since)
	}
	return w.prize()
}

// pollForGroup polls for w and for the parked waiters until w's own wait ends.
func (w *Waiter) pollForGroup(now time.Duration) outcome {
	g := w.group
	if lost := g.cpu.share(now); lost != 0 {
		now += lost
		g.polling.book(-lost, w.budget, now)
	}
	// Often the goroutine that will cause the answer has yet to run, as in
	// net/http's client. Polling first only delays it.
	yieldAt := now
	eager := now-g.yielded < maxHold && w.eager.due(now)
	if eager {
		yieldAt += pollSpan
	}
	for gaveWay := false; ; {
		alone := g.waiters.Load() == 1
		for range pollsPerLook {
			if w.cond.Done(now) {
				if eager {
					w.eager.book(pollSpan, pollSpan, now)
				}
				g.cpu.answered(gaveWay, now-w.since, now)
				g.polling.book(w.worth(gaveWay, now), w.budget, now)
				return done
			}
			if !alone || now >= yieldAt {
				break
			}
		}
		if g.overspent(w, now) {
			return expired
		}
		gaveWay = false
		if woke := !alone && g.sweep(now); woke || now >= yieldAt {
			if eager {
				w.eager.book(-pollSpan, pollSpan, now)
				eager = false
			}
			left := mono.Now()
			if !woke && (!alone || g.cpu.loneYields(now-w.since, now)) {
				gaveWay = g.cpu.yield(left) > pollSpan && alone
			}
			runtime.Gosched()
			if usableCPUs() < 2 { // GOMAXPROCS has changed
				g.spareCPU.Store(false)
			}
			g.polling.book(time.Duration(g.resetYields())*w.prize(), w.budget, now)
			g.yielded = mono.Now()
			yieldAt = g.yielded + pollSpan
			// Others that took a short turn did work that a sleeper would have waited
			// for too. After a long one, a sleeper would have been woken ahead of them.
			if lent := g.yielded - left; lent > minLoan && lent < w.budget {
				now += lent
				w.since += lent
			}
		}
		later := mono.Now()
		g.polling.book(now-later, w.budget, now)
		now = later
	}
}
