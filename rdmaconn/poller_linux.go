package rdmaconn

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/l5net/l5/internal/rdma"
	"github.com/l5net/l5/internal/rdma/sizing"
)

// A poller hands a hub's completions to its members. Whoever polls does so for
// all: the device's goroutine after an event, or a caller that finds nothing.
//
// A message leaves its shared receive at once, for its link's backlog. So no
// reader can hold the pool, which runs dry only while nobody polls. Senders'
// devices then try again.
type poller struct {
	polling sync.Mutex
	members map[uint32]*conn // by their queue's number
	done    [rdma.MaxBatch]rdma.Completion
	stopped bool

	receives []buffer    // all the shared ones
	empty    []rdma.Work // those that wait to be posted
	topUp    bool
	census   census

	aside atomic.Bool // a goroutine of its own goes on polling
}

var errHubFailed = errors.New("a shared completion queue failed")

const sharedBit = 1 << 62 // in a work id, with receiveBit

// The bounds of a poll, in batches. With one, any caller's is short.
const (
	briefly = 4
	fully   = 0
)

func (h *hub) addReceives(count uint32) error {
	buffers, err := h.register(count, sizing.PoolBufferSize)
	for _, b := range buffers {
		h.receives = append(h.receives, b)
		h.requeue(uint32(len(h.receives) - 1))
	}
	return err
}

func (h *hub) requeue(slot uint32) {
	b := h.receives[slot]
	h.empty = append(h.empty, rdma.Work{ID: receiveBit | sharedBit | uint64(slot), Offset: b.offset, Key: b.key, Length: sizing.PoolBufferSize})
}

// low reports whether the posted receives are down to the low-water mark. Some
// may be lost, or in the hands of a cut-off peer. So after an event, which may
// have been the last, any that is empty is too many.
func (h *hub) low() bool {
	return len(h.empty) > 0 && (h.topUp || len(h.empty) >= min(rdma.MaxBatch, len(h.receives)/4))
}

// exchange refills the receives if it is told to, and polls.
func (h *hub) exchange(arm, refill bool) (n int, err error) {
	batch := rdma.Batch{Arm: arm}
	if refill {
		batch.Receives = h.empty[:min(len(h.empty), rdma.MaxBatch)]
	}
	n, err = h.group.Exchange(batch, h.done[:])
	h.empty = h.empty[:copy(h.empty, h.empty[len(batch.Receives):])]
	return n, err
}

// poll hands out completions, and reports whether it has come to their end. The
// caller holds h.polling. Even fully has a bound, since a busy queue is never
// empty: it covers all that the queue held.
func (h *hub) poll(arm bool, batches uint32) (ended bool) {
	if batches == fully {
		batches = h.size.Completions()/rdma.MaxBatch + 1
	}
	for ; batches > 0 && !h.stopped; batches, arm = batches-1, false {
		n, err := h.exchange(arm, h.low())
		h.dispatch(h.done[:n])
		if err != nil {
			h.fail(err)
		} else if n < len(h.done) && !h.low() {
			h.topUp = false
			return true
		}
	}
	// What is left may have come before the last arming, and would make no event.
	if !h.stopped && !h.aside.Swap(true) {
		go h.pollAside()
	}
	return h.stopped
}

// pollAside keeps a busy hub from holding up a caller, or the device's other queues.
func (h *hub) pollAside() {
	for ended := false; !ended; {
		h.polling.Lock()
		if ended = h.poll(false, briefly); ended {
			h.aside.Store(false)
		}
		h.polling.Unlock()
	}
}

func (h *hub) dispatch(all []rdma.Completion) {
	for i := 0; i < len(all); {
		number := all[i].Queue
		c := h.members[number]
		if c != nil {
			c.mu.Lock()
		}
		for ; i < len(all) && all[i].Queue == number; i++ {
			done, shared := all[i], all[i].ID&sharedBit != 0
			var message []byte
			if shared {
				slot := uint32(done.ID)
				message = h.mem[h.receives[slot].offset:][:min(done.Length, sizing.PoolBufferSize)]
				h.requeue(slot) // it is posted only after this batch
				h.count(slot)
			}
			if c != nil && c.queue != nil {
				c.complete(done, message)
			}
		}
		if c != nil {
			c.work(false)
			c.mu.Unlock()
		}
	}
}

// fail takes every member down, since nothing more can be posted.
func (h *hub) fail(err error) {
	h.worn.Store(true)
	h.stopped = true
	for _, c := range h.members {
		c.mu.Lock()
		c.fallBlind(err)
		c.announce()
		c.mu.Unlock()
	}
}

// completed runs for each event of the completion queue.
func (h *hub) completed() {
	h.polling.Lock()
	defer h.polling.Unlock()
	h.topUp = true
	h.poll(true, briefly)
}

// catchUp has c's hub poll, if it has one. The caller does not hold c.mu.
func (c *conn) catchUp(batches uint32) {
	if h := c.hub.Load(); h != nil {
		h.polling.Lock()
		defer h.polling.Unlock()
		h.poll(false, batches)
	}
}

// enrol first clears the queue of any earlier holder of the number.
func (h *hub) enrol(c *conn, number uint32) {
	h.polling.Lock()
	defer h.polling.Unlock()
	h.poll(false, fully)
	h.members[number] = c
	if h.stopped {
		c.fall(errHubFailed)
	}
}

// strikeOff comes before a queue is destroyed, which may discard its completions.
func (h *hub) strikeOff(number uint32, inDoubt bool) {
	h.polling.Lock()
	defer h.polling.Unlock()
	delete(h.members, number)
	if inDoubt && h.size.Receives > 0 {
		h.suspect()
	}
	h.poll(false, fully)
}
