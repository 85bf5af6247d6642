package rdmaconn

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/rdma"
	"github.com/l5net/l5/internal/rdma/sizing"
	"github.com/l5net/l5/internal/sys/mono"
)

// tendEvery is how long a queue stays unarmed because its callers poll it.
const tendEvery = time.Millisecond

// conn is one queue pair, from its first rdma_cm event to its destruction. It
// implements link.Link.
type conn struct {
	stack *stack
	tag   rdma.Tag
	hub   atomic.Pointer[hub] // nil for a private link; stored under mu

	// freeing is held, outside mu, until a queue that was taken from c is gone.
	freeing sync.Mutex

	// mu guards the rest. Callers and the stack's goroutines all take it, and
	// nobody waits for the network while holding it.
	mu     sync.Mutex
	id     rdma.ID // nil once destroyed
	device rdma.Device
	queue  rdma.Queue
	shape  sizing.Shape
	mem    []byte
	block  buffer         // c's own part of mem
	stage  rdma.EventKind // the last step of connecting that succeeded
	dialer bool
	relays bool // see handshake.Remote

	receives []rdma.Work // to post at the next exchange
	sends    []rdma.Work
	done     [rdma.MaxBatch]rdma.Completion

	tx  sender
	rx  receiver
	end ending

	wake    func(link.Dir)
	wanted  [2]bool       // a call sleeps until wake
	awaited chan struct{} // set-up and Close sleep on it; nil if neither does
	armed   bool          // the completion queue will make an event
	polled  bool          // a caller has polled since the last tend
	tender  *mono.Timer
}

// work posts what is queued, and handles completions until there is nothing
// more to post. Usually that takes one exchange.
func (c *conn) work(arm bool) {
	if c.queue == nil {
		return
	}
	if c.hub.Load() != nil {
		c.post()
		return
	}
	// Completions make more work, without end if the peer uses each grant
	// before the poll that follows it. The bound lets others have the lock.
	for range 8 {
		batch := rdma.Batch{Arm: arm && !c.armed}
		if c.end.down == nil {
			batch.Receives, batch.Sends = c.receives, c.sends
		}
		c.armed = c.armed || arm
		n, err := c.queue.Exchange(batch, c.done[:])
		c.receives, c.sends, c.rx.urgent = c.receives[:0], c.sends[:0], false
		for _, done := range c.done[:n] {
			c.complete(done, nil)
		}
		if err != nil {
			c.fallBlind(err)
		}
		c.maintain()
		if n < len(c.done) && len(c.sends) == 0 && !c.rx.urgent {
			c.announce()
			return
		}
	}
	c.announce()
	c.tendLater()
}

// post is work for a member, whose hub does the polling.
func (c *conn) post() {
	c.maintain()
	if c.end.down == nil && len(c.receives)+len(c.sends) > 0 {
		if _, err := c.queue.Exchange(rdma.Batch{Receives: c.receives, Sends: c.sends}, nil); err != nil {
			c.fall(err)
		}
	}
	c.receives, c.sends = c.receives[:0], c.sends[:0]
	c.announce()
}

const receiveBit = 1 << 63 // in a work id; the rest is a slot, or a send's number

// complete takes in one completion. shared is its message, if it is a shared receive's.
func (c *conn) complete(done rdma.Completion, shared []byte) {
	switch {
	case done.Status == rdma.LengthError:
		c.corrupt(done.Status.String())
	case done.Status == rdma.Flushed && c.dialer && c.stage < rdma.Established:
		// A reject flushes the queue before its event, which has the reason.
	case done.Status != rdma.Success:
		c.fall(statusError(done.Status))
	case done.ID&sharedBit != 0:
		c.receive(noSlot, shared)
	case done.ID&receiveBit != 0:
		slot := uint32(done.ID)
		c.receive(slot, c.mem[c.block.offset+c.shape.ReceiveAt(slot):][:min(done.Length, c.shape.ReceiveSize)])
	default:
		c.acknowledged(done.ID)
	}
}

// maintain queues what is due without a caller.
func (c *conn) maintain() {
	if c.end.down == nil {
		c.spill()
		c.queuePushed()
		c.queueControl()
	}
}

// announce wakes whoever sleeps on something that has now happened.
func (c *conn) announce() {
	for d, wanted := range c.wanted {
		if wanted && c.ready(link.Dir(d)) {
			c.wanted[d] = false
			c.wake(link.Dir(d))
		}
	}
	select {
	case c.awaited <- struct{}{}:
	default:
	}
}

func (c *conn) ready(d link.Dir) bool {
	switch {
	case c.end.fault != nil || c.end.peerGone():
		return true
	case d == link.Read:
		return c.rx.waiting() || c.end.finished
	case c.tx.confirming:
		return c.tx.confirmed()
	}
	return c.canWrite()
}

func (c *conn) Ready(d link.Dir) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.ready(d) && !c.wanted[d] { // after Arm, a completion makes an event
		c.polled = true
		c.look()
	}
	return c.ready(d)
}

// look takes in what has completed. It may release c.mu meanwhile.
func (c *conn) look() {
	if c.hub.Load() == nil {
		c.work(false)
		return
	}
	c.mu.Unlock()
	c.catchUp(briefly)
	c.mu.Lock()
}

func (c *conn) Arm(d link.Dir) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.wanted[d], c.polled = true, false
	if !c.armed {
		c.work(true)
	}
}

func (c *conn) Bell(wake func(link.Dir)) link.Bell {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.wake = wake
	return nil
}

func (c *conn) Location() (device string, port int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.device.Name, int(c.device.Port)
}

// completed runs for each event of the completion queue.
func (c *conn) completed() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.armed = false
	// Arming can be a system call. A caller that was waiting goes first, and
	// usually arms the queue itself when it next waits.
	if wanted := c.wanted; wanted != [2]bool{} {
		if c.work(false); c.wanted != wanted && runtime.GOMAXPROCS(0) == 1 {
			c.mu.Unlock()
			runtime.Gosched()
			c.mu.Lock()
		}
	}
	if !c.armed {
		c.tend()
	}
}

// tend handles completions, and sees to it that later ones are handled too.
// While callers poll, an event for each message would be wasted, so a timer
// looks instead whether they still do.
func (c *conn) tend() {
	polling := c.polled && c.wanted == [2]bool{} && c.awaited == nil
	c.polled = false
	c.work(!polling)
	if !c.armed && c.queue != nil {
		c.tendLater()
	}
}

func (c *conn) tendLater() {
	if c.tender != nil {
		c.tender.Reset(tendEvery)
		return
	}
	c.tender = mono.AfterFunc(tendEvery, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.tend()
	})
}

// await waits until cond holds, the link is down or ctx ends. The caller holds
// c.mu, which is released meanwhile. One goroutine at a time may await.
func (c *conn) await(ctx context.Context, cond func() bool) error {
	var changed chan struct{}
	mono.Outside(func() { changed = make(chan struct{}, 1) })
	c.work(true)
	c.awaited = changed
	defer func() { c.awaited = nil }()
	for !cond() {
		if c.end.down != nil {
			return c.end.down
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		c.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		c.mu.Lock()
	}
	return nil
}
