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

	// share extends the budget for each follower. It is about what a sleep and
	// a wake-up cost the two ends, which giving up would cost for each of them.
	share = 25 * time.Microsecond

	// lifetime bounds a wait whose leader seldom gets to poll, because other
	// goroutines keep the CPUs busy. It spans several time slices: a crowd
	// that falls asleep is slow to wake, and its peer's then does the same.
	lifetime = 50 * time.Millisecond

	// stint is how long a leader polls between yields.
	stint = 5 * time.Microsecond

	// courtesy is how long a lone wait polls before it gives way to other
	// threads as well. Doing so sooner keeps both ends on one CPU.
	courtesy = 15 * time.Microsecond

	// Waits that keep ending at once still give way to other threads, and to
	// other goroutines, this often. The latter wakes a thread, so costs more.
	threadTenure = 200 * time.Microsecond
	tenure       = time.Millisecond

	// These bound the backoffs, as powers of two. A wasted stint costs little.
	paysLevels  = 10
	eagerLevels = 6
)

// A Condition is what a Waiter waits for.
type Condition interface {
	// Met reports whether the wait is over. now is a recent mono.Now. The
	// leader calls it for a parked follower, but never beside its owner.
	Met(now time.Duration) bool
}

// A Waiter is one direction of one connection. One goroutine at a time uses it.
type Waiter struct {
	cond   Condition
	hub    *Hub
	budget time.Duration // negative if it never polls

	pays  backoff // whether to poll at all
	eager backoff // whether to poll before the first yield

	since   time.Duration // mono.Now when this wait began
	began   time.Duration // the hub's spent time when this wait began
	verdict chan verdict  // from the leader to this follower
}

type verdict uint8

const (
	met verdict = iota
	expired
	promoted
)

// Init prepares w to wait for c on h.
func (w *Waiter) Init(h *Hub, c Condition) {
	*w = Waiter{cond: c, hub: h, budget: defaultBudget}
	mono.Outside(func() { w.verdict = make(chan verdict, 1) })
}

// SetBudget sets how long each wait may poll. 0 keeps the default, and a
// negative budget turns polling off.
func (w *Waiter) SetBudget(budget time.Duration) {
	if budget != 0 {
		w.budget = min(budget, time.Hour) // sums of it must not overflow
	}
}

// Wait polls for a bounded time, or not at all, and reports whether the
// condition was met. If not, the caller sleeps.
func (w *Waiter) Wait() bool {
	if w.budget < 0 {
		return false
	}
	if w.mingle() {
		return true
	}
	now := mono.Now()
	if !w.hub.busy(now, 2*w.budget) || !w.pays.due() {
		return false
	}
	met := w.poll(now)
	w.pays.record(met, paysLevels)
	return met
}

func (w *Waiter) poll(now time.Duration) bool {
	h, v := w.hub, promoted
	w.since = now
	if h.join(w) {
		w.began = h.spent
	} else if v = <-w.verdict; v == promoted {
		now = mono.Now()
	}
	if v == promoted {
		v = w.lead(now)
		h.leave()
	}
	return v == met
}

// lead polls for w and for the followers until w's own wait ends.
func (w *Waiter) lead(now time.Duration) verdict {
	h := w.hub
	if now-h.gaveWay >= threadTenure {
		h.giveWay(now)
		now = mono.Now()
	}
	// Often the goroutine that will cause the answer has yet to run, as in
	// net/http's client. Polling first only delays it.
	yieldAt := now
	eager := now-h.yielded < tenure && w.eager.due()
	if eager {
		yieldAt += stint
	}
	for gaveWay := false; ; {
		alone := h.alone()
		for range pollsPerLook {
			if w.cond.Met(now) {
				if eager {
					w.eager.record(true, eagerLevels)
				}
				h.noteTurn(gaveWay, now)
				return met
			}
			if !alone || now >= yieldAt {
				break
			}
		}
		gaveWay = false
		woke := !alone && h.sweep(now)
		later := mono.Now()
		h.spent += later - now
		now = later
		if h.overspent(w, now) {
			return expired
		}
		if woke || now >= yieldAt {
			if eager {
				w.eager.record(false, eagerLevels)
				eager = false
			}
			if !woke && (!alone || h.spent-w.began >= courtesy && now >= h.firmUntil) {
				h.giveWay(now)
				gaveWay = alone
			}
			runtime.Gosched()
			h.disperse()
			h.allowed.Store(spareCPU())
			now = mono.Now()
			h.yielded, yieldAt = now, now+stint
		}
	}
}

// pollsPerLook is how many polls pass between looks at the clock.
const pollsPerLook = 64

// backoff skips something that keeps failing, twice as many times after each
// failure in a row, up to a bound.
type backoff struct{ skip, level uint16 }

func (b *backoff) due() bool {
	if b.skip == 0 {
		return true
	}
	b.skip--
	return false
}

func (b *backoff) record(success bool, maxLevel uint16) {
	if success {
		b.level = 0
	} else {
		b.skip = 1<<b.level - 1
		b.level = min(b.level+1, maxLevel)
	}
}
