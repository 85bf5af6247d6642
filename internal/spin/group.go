package spin

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/l5net/l5/internal/sys/mono"
)

const (
	// A group is busy once busyRun waits in a row began within a gap of the one
	// before. By default, a request every millisecond does not make it so.
	busyRun = 8

	procsPerGroup = 4
)

// A PollGroup lets one goroutine poll for many waiters.
type PollGroup struct {
	// waiters counts the poller and the parked waiters. One that parks counts
	// itself while it holds mu, so a poller that takes mu finds each one it counted.
	waiters atomic.Int32

	yielding atomic.Int64 // see oneYielder and oneYieldWait

	lastWait atomic.Int64 // a mono.Now
	run      atomic.Int32 // how many waits in a row began close together
	allowed  atomic.Bool  // whether there is a CPU to spare, as last seen

	mu    sync.Mutex
	inbox []*Waiter // parked waiters that the poller has not taken over yet

	// The poller owns the rest, and hands it on to the one that it promotes.
	parked       []*Waiter
	spent        time.Duration // all time spent polling, without the yields
	yielded      time.Duration // mono.Now at the last yield to other goroutines
	yieldedCPU   time.Duration // and to other threads
	handoffs     int           // lone waits in a row that ended on yielding the CPU
	keepCPUUntil time.Duration // until then, a lone wait does not yield it

	_ [128]byte // keeps groups off each other's cache lines
}

var (
	groups    [64]PollGroup
	nextGroup atomic.Uint32
)

// PickGroup returns the group for a new connection.
func PickGroup() *PollGroup {
	count := min(max(runtime.GOMAXPROCS(0)/procsPerGroup, 1), len(groups))
	return &groups[nextGroup.Add(1)%uint32(count)]
}

// busy notes a wait that begins now, and reports whether it may poll. Racing
// callers can lose an update, which only blurs the estimate.
func (g *PollGroup) busy(now, gap time.Duration) bool {
	since, run := now-time.Duration(g.lastWait.Load()), g.run.Load()
	if since > gap/8 {
		g.lastWait.Store(int64(now))
	}
	switch {
	case g.yielding.Load() != 0: // yield waits do not come here
	case since > gap:
		g.run.Store(run / 2) // one pause, as for a preemption, costs few waits
		return false
	case run < busyRun:
		g.run.Store(run + 1)
		g.allowed.Store(spareCPU())
		return false
	}
	if !g.allowed.Load() || contention.active(now) {
		g.resetYields() // no poller will
		return false
	}
	return true
}

// join makes w the poller and returns true, or lists it as parked.
func (g *PollGroup) join(w *Waiter) bool {
	if g.waiters.CompareAndSwap(0, 1) {
		return true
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
	for _, w := range g.inbox {
		w.began = g.spent
	}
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

func (g *PollGroup) overspent(w *Waiter, now time.Duration) bool {
	return g.spent-w.began > w.budget+budgetPerParked*time.Duration(len(g.parked)) || now-w.since > w.budget+maxOverrun
}

func (g *PollGroup) yieldThread(now time.Duration) {
	g.yieldedCPU = now
	if g.waiters.Load() >= manyWaiters {
		yieldCPU() // with so much work about, a long wait shows no contention
	} else {
		timedYield(now)
	}
}

// noteHandoff notices two ends that take turns on one CPU. The kernel can leave
// them so for a long time while another CPU idles. It parts them once one keeps
// the CPU to the end of its budget and then sleeps.
func (g *PollGroup) noteHandoff(yieldedCPU bool, now time.Duration) {
	const maxHandoffs, keepCPUFor = 8, 2 * time.Millisecond
	if !yieldedCPU {
		g.handoffs = 0
	} else if g.handoffs++; g.handoffs >= maxHandoffs {
		g.handoffs, g.keepCPUUntil = 0, now+keepCPUFor
	}
}
