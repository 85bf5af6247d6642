package spin

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/l5net/l5/internal/sys/cgroup"
	"github.com/l5net/l5/internal/sys/mono"
)

const cpusPerGroup = 4

// A PollGroup lets one goroutine poll for many waiters.
type PollGroup struct {
	// waiters counts the poller and the parked waiters. One that parks counts
	// itself while it holds mu, so a poller that takes mu finds each one it counted.
	waiters atomic.Int32

	yielding atomic.Int64 // see oneYielder and oneYieldWait

	lastWait atomic.Int64 // a recent wait's mono.Now
	spareCPU atomic.Bool  // a poller would leave a CPU for the rest, as last seen

	mu    sync.Mutex
	inbox []*Waiter // parked waiters that the poller has not taken over yet

	// The poller owns the rest, and hands it on to the one that it promotes.
	polling account // anyone may ask whether it is due
	parked  []*Waiter
	yielded time.Duration // mono.Now at the last yield to other goroutines
	cpu     turns

	_ [128]byte // keeps groups off each other's cache lines
}

var (
	groups    [64]PollGroup
	nextGroup atomic.Uint32
)

// The runtime follows the cgroup's quota too, but never takes GOMAXPROCS below 2.
var quota = sync.OnceValue(cgroup.CPUs)

func usableCPUs() int {
	return int(min(float64(min(runtime.GOMAXPROCS(0), runtime.NumCPU())), quota()))
}

// PickGroup returns the group for a new connection.
func PickGroup() *PollGroup {
	cpus := usableCPUs()
	g := &groups[nextGroup.Add(1)%uint32(min(max(cpus/cpusPerGroup, 1), len(groups)))]
	g.spareCPU.Store(cpus > 1)
	return g
}

// busy notes a wait that begins now, and reports whether it closely follows another.
// Racing callers can lose an update, which only blurs the estimate.
func (g *PollGroup) busy(now, budget time.Duration) bool {
	since := now - time.Duration(g.lastWait.Load())
	if since > budget/4 {
		g.lastWait.Store(int64(now))
	}
	return since < 4*budget || g.yielding.Load() != 0 // yield waits do not come here
}

// join makes w the poller and returns true, or lists it as parked.
func (g *PollGroup) join(w *Waiter) bool {
	if g.waiters.CompareAndSwap(0, 1) {
		return true
	}
	if w.outcome == nil {
		mono.Outside(func() { w.outcome = make(chan outcome, 1) })
	}
	g.mu.Lock()
	polls := g.waiters.Add(1) == 1
	if !polls {
		g.inbox = append(g.inbox, w)
	}
	g.mu.Unlock()
	return polls
}

// leave ends the caller's polling, and promotes the oldest parked waiter. Pollers
// whose waits end at once may not sweep, so any other order could starve one.
func (g *PollGroup) leave() {
	// Or many waiters whose answers have all come would be promoted one by one,
	// with one goroutine runnable at a time.
	if g.waiters.Load() > manyWaiters {
		g.sweep(mono.Now())
	}
	if g.waiters.CompareAndSwap(1, 0) {
		return
	}
	g.collect()
	next := g.parked[0]
	g.parked = slices.Delete(g.parked, 0, 1)
	g.waiters.Add(-1)
	next.outcome <- promoted
}

func (g *PollGroup) collect() {
	g.mu.Lock()
	g.parked = append(g.parked, g.inbox...)
	clear(g.inbox)
	g.inbox = g.inbox[:0]
	g.mu.Unlock()
}

// sweep wakes each parked waiter whose wait is over, and reports whether any was.
func (g *PollGroup) sweep(now time.Duration) bool {
	if int(g.waiters.Load())-1 > len(g.parked) {
		g.collect()
	}
	kept := g.parked[:0]
	for _, w := range g.parked {
		switch {
		case w.cond.Done(now):
			g.polling.book(w.worth(false, now), w.budget, now)
			w.outcome <- done
		case g.overspent(w, now):
			w.outcome <- expired
		default:
			kept = append(kept, w)
		}
	}
	gone := len(g.parked) - len(kept)
	clear(g.parked[len(kept):])
	g.parked = kept
	if gone > 0 {
		g.waiters.Add(int32(-gone))
	}
	return gone > 0
}

// overspent gives each wait a budget for every waiter, since all share the poller.
func (g *PollGroup) overspent(w *Waiter, now time.Duration) bool {
	waited := now - w.since
	return waited > w.budget && (g.polling.paused() || waited/time.Duration(1+len(g.parked)) > w.budget)
}
