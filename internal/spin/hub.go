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
	// A hub is busy once streak waits in a row began within a gap of the one
	// before. By default, a request every millisecond does not make it so.
	streak = 8

	procsPerHub = 4
)

// A Hub lets one goroutine poll for many waiters.
type Hub struct {
	// waiters counts the leader and the followers. A follower counts itself
	// while it holds mu, so a leader that takes mu finds each one it counted.
	waiters atomic.Int32

	crowd atomic.Int64 // see oneMember and oneTurn

	lastWait atomic.Int64 // a mono.Now
	run      atomic.Int32 // how many waits in a row began close together
	allowed  atomic.Bool  // whether there is a CPU to spare, as last seen

	mu    sync.Mutex
	inbox []*Waiter // followers that the leader has not taken over yet

	// The leader owns the rest, and hands it on with the lead.
	followers []*Waiter
	spent     time.Duration // all time spent polling, without the yields
	yielded   time.Duration // mono.Now at the last yield to other goroutines
	gaveWay   time.Duration // and to other threads
	turns     int           // lone waits in a row that ended by giving way
	firmUntil time.Duration // until then, a lone wait does not give way

	_ [128]byte // keeps hubs off each other's cache lines
}

var (
	hubs    [64]Hub
	nextHub atomic.Uint32
)

// PickHub returns the hub for a new connection.
func PickHub() *Hub {
	count := min(max(runtime.GOMAXPROCS(0)/procsPerHub, 1), len(hubs))
	return &hubs[nextHub.Add(1)%uint32(count)]
}

// busy notes a wait that begins now, and reports whether it may poll. Racing
// callers can lose an update, which only blurs the estimate.
func (h *Hub) busy(now, gap time.Duration) bool {
	since, run := now-time.Duration(h.lastWait.Load()), h.run.Load()
	if since > gap/8 {
		h.lastWait.Store(int64(now))
	}
	switch {
	case h.crowd.Load() != 0: // its waits do not come here
	case since > gap:
		h.run.Store(run / 2) // one pause, as for a preemption, costs few waits
		return false
	case run < streak:
		h.run.Store(run + 1)
		h.allowed.Store(spareCPU())
		return false
	}
	if !h.allowed.Load() || rivals.active(now) {
		h.disperse() // no leader will
		return false
	}
	return true
}

// join makes w the leader and returns true, or makes it a follower.
func (h *Hub) join(w *Waiter) bool {
	if h.waiters.CompareAndSwap(0, 1) {
		return true
	}
	h.mu.Lock()
	leads := h.waiters.Add(1) == 1
	if !leads {
		h.inbox = append(h.inbox, w)
	}
	h.mu.Unlock()
	return leads
}

func (h *Hub) alone() bool { return h.waiters.Load() == 1 }

// leave ends the caller's lead, and passes it to the oldest follower. Leaders
// whose waits end at once may not sweep, so any other order could starve one.
func (h *Hub) leave() {
	// Or a crowd whose answers have all come would file through the lead, with
	// one goroutine runnable at a time.
	if h.waiters.Load() > crowdSize {
		h.sweep(mono.Now())
	}
	if h.waiters.CompareAndSwap(1, 0) {
		return
	}
	h.collect()
	next := h.followers[0]
	h.followers = slices.Delete(h.followers, 0, 1)
	h.waiters.Add(-1)
	next.verdict <- promoted
}

func (h *Hub) collect() {
	h.mu.Lock()
	for _, w := range h.inbox {
		w.began = h.spent
	}
	h.followers = append(h.followers, h.inbox...)
	clear(h.inbox)
	h.inbox = h.inbox[:0]
	h.mu.Unlock()
}

// sweep wakes each follower whose wait is over, and reports whether any was.
func (h *Hub) sweep(now time.Duration) bool {
	if int(h.waiters.Load())-1 > len(h.followers) {
		h.collect()
	}
	kept := h.followers[:0]
	for _, w := range h.followers {
		switch {
		case w.cond.Met(now):
			w.verdict <- met
		case h.overspent(w, now):
			w.verdict <- expired
		default:
			kept = append(kept, w)
		}
	}
	gone := len(h.followers) - len(kept)
	clear(h.followers[len(kept):])
	h.followers = kept
	if gone > 0 {
		h.waiters.Add(int32(-gone))
	}
	return gone > 0
}

func (h *Hub) overspent(w *Waiter, now time.Duration) bool {
	return h.spent-w.began > w.budget+share*time.Duration(len(h.followers)) || now-w.since > w.budget+lifetime
}

func (h *Hub) giveWay(now time.Duration) {
	h.gaveWay = now
	if h.waiters.Load() >= crowdSize {
		yieldCPU() // with so much work about, a long wait shows no rival
	} else {
		giveWay(now)
	}
}

// noteTurn notices two ends that take turns on one CPU. The kernel can leave
// them so for a long time while another CPU idles. It parts them once one keeps
// the CPU to the end of its budget and then sleeps.
func (h *Hub) noteTurn(gaveWay bool, now time.Duration) {
	const suspicious, firmness = 8, 2 * time.Millisecond
	if !gaveWay {
		h.turns = 0
	} else if h.turns++; h.turns >= suspicious {
		h.turns, h.firmUntil = 0, now+firmness
	}
}
