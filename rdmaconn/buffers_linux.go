package rdmaconn

import (
	"sync"

	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/rdma"
	"github.com/l5net/l5/internal/rdma/sizing"
)

// privates counts the links that have a completion queue of their own.
var privates struct {
	sync.Mutex
	count int64
}

func takePrivate() bool {
	privates.Lock()
	defer privates.Unlock()
	ok := sizing.MayBePrivate(privates.count, budget.Locked.Limit()) && budget.Locked.Take(sizing.PrivateCost()) == nil
	if ok {
		privates.count++
	}
	return ok
}

func releasePrivate() {
	privates.Lock()
	defer privates.Unlock()
	privates.count--
	budget.Locked.Add(-sizing.PrivateCost())
}

// build makes the queue, and posts every receive. The first few links get a
// private one, and the rest join a hub.
func (c *conn) build() error {
	if err := budget.RingBytes.Take(0); err != nil { // it counts backlogs too
		return err
	}
	c.device = c.id.Device()
	d, err := c.stack.domain(c.id)
	if err != nil {
		return err
	}
	if takePrivate() {
		err = c.buildPrivate(d)
	} else {
		err = c.buildMember(d)
	}
	if err != nil {
		return budget.ExplainLocked(err)
	}
	c.tx.inline = c.queue.Inline()
	c.receives, c.sends = make([]rdma.Work, 0, c.shape.Receives), make([]rdma.Work, 0, c.shape.SendQueue)
	for slot := range c.shape.Receives {
		c.queueReceive(slot)
	}
	c.rx.granted, c.rx.announced = c.shape.Window, c.shape.Window
	c.work(true)
	return c.end.down
}

func (c *conn) queueConfig() rdma.QueueConfig {
	return rdma.QueueConfig{Tag: c.tag, Sends: int(c.shape.SendQueue), Receives: int(c.shape.Receives), Inline: c.shape.Inline}
}

func (c *conn) buildPrivate(d *domain) error {
	c.shape = sizing.Private
	config := c.queueConfig()
	config.Memory = int(sizing.Pages(c.shape.Block()))
	queue, err := c.id.NewQueue(d.Domain, config)
	if err != nil {
		releasePrivate()
		return err
	}
	c.queue, c.mem = queue, queue.Memory()
	return nil
}

func (c *conn) buildMember(d *domain) error {
	h, block, err := c.stack.admit(d, c.device.IWARP)
	if err != nil {
		return err
	}
	c.shape = h.size.Shape
	config := c.queueConfig()
	config.Group = h.group
	queue, err := c.id.NewQueue(d.Domain, config)
	if err != nil {
		h.dismiss(block)
		return err
	}
	// The hub keeps the completion queue armed.
	c.queue, c.mem, c.block, c.armed = queue, h.mem, block, true
	h.enrol(c, queue.Number())
	c.hub.Store(h)
	return nil
}

// takeQueue leaves c, which is down, without its queue. It returns the function
// that frees it, to call with c.freeing held and c.mu not.
func (c *conn) takeQueue() (free func()) {
	queue, h, block, inDoubt := c.queue, c.hub.Swap(nil), c.block, !c.end.said
	loans := c.tx.loans
	c.queue, c.mem, c.tx.loans = nil, nil, fifo{}
	return func() {
		switch {
		case queue == nil:
		case h == nil:
			queue.Destroy()
			releasePrivate()
		default:
			h.strikeOff(queue.Number(), inDoubt)
			queue.Destroy()
			for loans.count > 0 {
				h.sends.put(loans.pop().buffer)
			}
			h.dismiss(block)
		}
	}
}

// maxLoans is one link's share of its hub's send buffers.
const maxLoans = 4

// A loan is a hub's buffer, and the send that uses it.
type loan struct {
	buffer
	send uint64
}

type fifo struct {
	loans        [maxLoans]loan
	first, count uint32
}

func (f *fifo) push(l loan) {
	f.loans[(f.first+f.count)%maxLoans] = l
	f.count++
}

func (f *fifo) pop() loan {
	l := f.loans[f.first]
	f.first, f.count = (f.first+1)%maxLoans, f.count-1
	return l
}

// keptForProbes is how many send buffers data leaves in the pool.
const keptForProbes = 2

func (c *conn) ownSlotFree() bool { return c.tx.slotUser[c.tx.nextSlot] <= c.tx.acked }

// slotFree reports whether takeSlot is likely to succeed. If not, a send of c's
// is under way, so no link ever waits for another's buffers.
func (c *conn) slotFree() bool {
	if c.tx.loans.count == 0 && c.ownSlotFree() {
		return true
	}
	h := c.hub.Load()
	return h != nil && c.tx.loans.count < maxLoans && h.sends.spare.Load() > c.leaves(h)
}

// leaves returns how many buffers c's data must leave in the pool. Half of it is
// for first loans, so that it takes many links to stopped peers to hold it all.
func (c *conn) leaves(h *hub) int32 {
	if c.tx.loans.count > 0 {
		return int32(h.size.Sends / 2)
	}
	return keptForProbes
}

// takeSlot returns the buffer for the next send, and how much of want it holds.
// It has none if that is 0. A member's own slot serves small messages, and large
// ones piece by piece while the pool is dry.
func (c *conn) takeSlot(want uint32, probe bool) (b buffer, size uint32) {
	t, own := &c.tx, c.ownSlotFree()
	if h := c.hub.Load(); h != nil && (!own || want > c.shape.SendSize) && t.loans.count < maxLoans {
		var keep int32
		if !probe {
			keep = c.leaves(h)
		}
		if b, ok := h.sends.take(keep); ok {
			t.loans.push(loan{b, t.queued + 1})
			return b, min(want, sizing.PoolBufferSize)
		}
	}
	if !own || want > c.shape.SendSize && (probe || t.loans.count > 0) && c.hub.Load() != nil {
		return b, 0
	}
	slot := t.nextSlot
	t.nextSlot, t.slotUser[slot] = (slot+1)%c.shape.SendBuffers, t.queued+1
	return c.block.at(c.shape.SendAt(slot)), min(want, c.shape.SendSize)
}

// acknowledged takes in the completion of a send.
func (c *conn) acknowledged(send uint64) {
	t := &c.tx
	for t.acked = send; t.loans.count > 0 && t.loans.loans[t.loans.first].send <= send; {
		c.hub.Load().sends.put(t.loans.pop().buffer)
	}
	c.reassure()
}
