package spin

import "runtime"

const (
	// With manyWaiters or more, an answer has usually come by the time that the
	// others have run.
	manyWaiters = 8

	// Yielding waiters keep the run queue from emptying, and the netpoller is
	// served only when it does. So after this many yield waits for each waiter,
	// or this many in all, everyone has to park.
	maxYieldRounds = 16
	maxYieldWaits  = 4096

	// yieldsPerWait is how often a waiter yields before it parks instead. A peer
	// that is silent for longer has lost its CPU, and parking waits cheaper.
	yieldsPerWait = 2

	// One yield wait in this many also yields the CPU when it finds no answer,
	// since the peer may be waiting for it.
	yieldCPUEvery = 64
)

// PollGroup.yielding counts those in yieldWait in its low half, and the yield
// waits since the run queue last emptied in its high half.
const (
	oneYielder   = 1
	oneYieldWait = 1 << 32
)

// yieldWait waits by going to the back of the run queue, if the group has many
// waiters. That costs one look at the link, where parking costs one at each sweep.
func (w *Waiter) yieldWait() bool {
	g := w.group
	yielding := g.yielding.Load()
	yielders, waits := int32(yielding), int32(yielding>>32)
	size := yielders + g.waiters.Load()
	if size < manyWaiters || waits > min(maxYieldRounds*size, max(maxYieldWaits, 2*size)) {
		return false
	}
	over := false
	g.yielding.Add(oneYielder + oneYieldWait)
	for i := 0; i < yieldsPerWait && !over; i++ {
		runtime.Gosched()
		if over = w.cond.Done(0); !over && waits%yieldCPUEvery == yieldCPUEvery-1 {
			yieldCPU()
		}
	}
	g.yielding.Add(-oneYielder)
	return over
}

// resetYields runs at the poller's yields. Once no waiter is left in the run
// queue, yield waits may begin again. It then returns how many there have been.
func (g *PollGroup) resetYields() (waits int64) {
	if yielding := g.yielding.Load(); yielding != 0 && int32(yielding) == 0 && g.yielding.CompareAndSwap(yielding, 0) {
		return yielding / oneYieldWait
	}
	return 0
}
