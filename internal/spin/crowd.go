package spin

import "runtime"

const (
	// With crowdSize waiters or more, an answer has usually come by the time
	// that the others have had their turns.
	crowdSize = 8

	// A crowd keeps the run queue from emptying, and the netpoller is served
	// only when it does. So after this many rounds, or this many turns in all,
	// everyone has to follow.
	crowdRounds = 16
	crowdTurns  = 4096

	// patience is how often a member goes round before it follows instead. A
	// peer that is silent for longer has lost its CPU, and sweeps wait cheaper.
	patience = 2

	// One member in this many gives way to other threads when it finds no
	// answer, since the peer may be waiting for the CPU.
	gracious = 64
)

// Hub.crowd counts those in the crowd in its low half, and the turns since the
// run queue last emptied in its high half.
const (
	oneMember = 1
	oneTurn   = 1 << 32
)

// mingle waits by going to the back of the run queue, if the hub is crowded.
// That costs one look at the link, where following costs one at each sweep.
func (w *Waiter) mingle() bool {
	h := w.hub
	crowd := h.crowd.Load()
	members, turns := int32(crowd), int32(crowd>>32)
	size := members + h.waiters.Load()
	if size < crowdSize || turns > min(crowdRounds*size, max(crowdTurns, 2*size)) {
		return false
	}
	met := false
	h.crowd.Add(oneMember + oneTurn)
	for i := 0; i < patience && !met; i++ {
		runtime.Gosched()
		if met = w.cond.Met(0); !met && turns%gracious == gracious-1 {
			yieldCPU()
		}
	}
	h.crowd.Add(-oneMember)
	return met
}

// disperse runs at the leader's yields. Once the crowd has left the run queue,
// it may form again.
func (h *Hub) disperse() {
	if crowd := h.crowd.Load(); crowd != 0 && int32(crowd) == 0 {
		h.crowd.CompareAndSwap(crowd, 0)
	}
}
