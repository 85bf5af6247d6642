package rdmaconn

// A queue pair that ends in mid-message can take a shared receive with it, and
// nothing says so. Such a buffer cannot be told from one that a live queue pair
// is still filling, so it is never posted again. A census estimates how many are
// gone, and the hub adds others before its pool could run dry for good.
type census struct {
	suspects int // how many may be gone

	// A round is as many completions as there are receives. Devices take them
	// in turn, so it meets each one that is left.
	met              [512 / 64]uint64
	counted, present int
	ends             int // of queue pairs, during the round
}

// replaceStep is how many receives are added at a time.
const replaceStep = 16

// suspect notes a queue pair that ended while its peer could be sending.
func (h *hub) suspect() {
	h.census.suspects++
	h.census.ends++
	h.replenish()
}

func (h *hub) count(slot uint32) {
	c := &h.census
	if bit := uint64(1) << (slot % 64); c.met[slot/64]&bit == 0 {
		c.met[slot/64] |= bit
		c.present++
	}
	if c.counted++; c.counted < len(h.receives) {
		return
	}
	missing := len(h.receives) - c.present
	*c = census{suspects: min(c.suspects, missing+c.ends)}
	if min(missing, c.suspects) > len(h.receives)/2 {
		h.worn.Store(true)
	}
}

func (h *hub) replenish() {
	if len(h.receives)-h.census.suspects < replaceStep/2 && len(h.receives)+replaceStep <= 2*int(h.size.Receives) && !h.stopped {
		_ = h.addReceives(replaceStep) // without the memory, it lives on what is left
	}
}
