package spin

import (
	"time"

	"github.com/l5net/l5/internal/sys/mono"
)

const (
	// maxHoldCPU is how long waits that keep ending at once may keep other threads
	// from the CPU. One of those may be serving the netpoller.
	maxHoldCPU = 200 * time.Microsecond

	// loneSpan is how long a lone wait polls before it yields the CPU.
	loneSpan = 15 * time.Microsecond

	// The kernel can leave two ends that yield to each other on one CPU for a long
	// time, while another idles. It parts them once one has to wait. So after
	// maxHandoffs answers that needed this CPU, lone waits keep it for keepCPUFor.
	maxHandoffs = 3
	keepCPUFor  = 500 * time.Microsecond
)

// turns decides when a group's poller lets other threads have its CPU.
type turns struct {
	yielded   time.Duration // mono.Now at the last yield
	keepUntil time.Duration
	handoffs  int
}

// yield returns how long it took.
func (t *turns) yield(now time.Duration) time.Duration {
	t.yielded = now
	yieldCPU()
	return mono.Now() - now
}

// share yields if that is overdue, and returns how long it took.
func (t *turns) share(now time.Duration) time.Duration {
	if now-t.yielded < maxHoldCPU {
		return 0
	}
	return t.yield(now)
}

func (t *turns) loneYields(waited, now time.Duration) bool {
	return waited >= loneSpan && now >= t.keepUntil
}

// answered notes a wait's end. gaveWay says that another thread has just had the CPU.
func (t *turns) answered(gaveWay bool, waited, now time.Duration) {
	if gaveWay {
		t.handoffs++
	} else if waited < loneSpan {
		t.handoffs = 0
	}
	if t.handoffs >= maxHandoffs {
		t.handoffs, t.keepUntil = 0, now+keepCPUFor
	}
}
