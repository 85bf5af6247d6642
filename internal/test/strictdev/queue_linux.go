package strictdev

import (
	"fmt"
	"syscall"

	"github.com/l5net/l5/internal/rdma"
)

// queue implements rdma.Queue.
type queue struct {
	subject
	f                *Fabric
	id               *id
	domain           *domain
	config           rdma.QueueConfig
	group            *group
	*region          // its group's
	number, sequence uint32
	held             holdings

	// Work stays in these until it is polled.
	sends     fifo[send]
	receives  fifo[rdma.Work]
	completed int // of sends
	filled    int // of receives

	lastSend  uint64 // sends are numbered from 1
	delivered uint64 // the last that the peer's device has
	outbox    fifo[message]
	fences    fifo[completion] // those that wait for their delivery
	buffers   buffers

	taken rdma.Work // the shared receive that is being filled, while placing

	waiting bool // it is among the waiters of its peer's group
	onWire  bool // it is in the wire's list
	heard   bool // a message has arrived
	placing bool // the next receive holds part of a message
	failed  bool // the queue pair is in the error state
	refused bool // an Exchange returned an error
}

type send struct {
	rdma.Work
	number uint64
	copy   []byte // its bytes when it was posted
}

func (i *id) NewQueue(d rdma.Domain, c rdma.QueueConfig) (rdma.Queue, error) {
	f := i.f
	f.lockFor(NewQueue)
	defer f.mu.Unlock()
	own, ok := d.(*domain)
	if err := i.begin(NewQueue, ok && own.serves(i) && i.queue == nil && c.Tag != 0); err != nil {
		return nil, err
	}
	if err := own.alive(f, "NewQueue's domain"); err != nil {
		return nil, err
	}
	g, err := own.groupFor(c)
	if err != nil {
		return nil, err
	}
	if own.removed {
		return nil, syscall.ENODEV
	}
	c.Inline = min(c.Inline, f.options.Inline)
	held, err := f.takeQueue(c)
	if err != nil {
		return nil, err
	}
	q := &queue{f: f, id: i, domain: own, config: c, group: g, region: g.region, held: held}
	q.enrol()
	i.queue, f.queues[q] = q, true
	own.queues++
	q.queues++
	return q, nil
}

// shares reports whether q takes its group's shared receives.
func (q *queue) shares() bool { return q.config.Receives == 0 }

func (q *queue) Number() uint32 { return q.number }

func (q *queue) Pinned() int64 { return q.held.queues }

func (q *queue) Inline() int { return q.config.Inline }

func (q *queue) Exchange(b rdma.Batch, done []rdma.Completion) (int, error) {
	f := q.f
	f.lockFor(Exchange)
	defer f.mu.Unlock()
	if err := q.alive(f, "Exchange"); err != nil {
		return 0, err
	}
	if q.queues > 1 && (b.Arm || len(done) > 0) {
		return 0, f.violate(Misuse, "one of several queues in a group is armed or polled")
	}
	f.counters.Exchanges++
	err := f.call(Exchange)
	if err == nil {
		err = q.post(b)
	}
	q.refused = q.refused || err != nil
	q.group.cq.armed = q.group.cq.armed || b.Arm && err == nil
	if pause := f.faults.preempt; pause != nil && len(b.Sends) > 0 {
		f.faults.preempt = nil
		f.mu.Unlock()
		pause()
		f.mu.Lock()
	}
	return q.group.cq.poll(done), err
}

func (f *Fabric) checkBatch(b rdma.Batch, refused bool) error {
	switch {
	case len(b.Receives) > rdma.MaxBatch || len(b.Sends) > rdma.MaxBatch:
		return f.violate(Misuse, "a batch is too long")
	case refused && len(b.Receives)+len(b.Sends) > 0:
		return f.violate(Misuse, "a post follows a failed Exchange")
	}
	return nil
}

func (q *queue) post(b rdma.Batch) error {
	if err := q.f.checkBatch(b, q.refused); err != nil {
		return err
	}
	if len(b.Sends) > 0 {
		q.f.counters.PostingExchanges++
	}
	for _, w := range b.Receives {
		if err := q.postReceive(w); err != nil {
			return err
		}
	}
	for _, w := range b.Sends {
		if err := q.postSend(w); err != nil {
			return err
		}
	}
	if q.failed {
		q.fail(rdma.Flushed)
	}
	return nil
}

func (q *queue) postReceive(w rdma.Work) error {
	if q.receives.size == q.config.Receives {
		return q.f.violate(ReceiveOverrun, fmt.Sprintf("it has %d places", q.config.Receives))
	}
	if err := q.lend(w); err != nil {
		return err
	}
	q.receives.push(w)
	return nil
}

func (q *queue) checkSend(w rdma.Work) error {
	f := q.f
	switch {
	case !q.id.joined && !q.failed:
		return f.violate(Misuse, "a send comes before the connection stands")
	case q.sends.size == q.config.Sends:
		return f.violate(SendOverrun, fmt.Sprintf("it has %d places", q.config.Sends))
	case w.Flags&rdma.SendFence != 0 && !f.options.IWARP:
		return f.violate(FenceOffIWARP, span(w))
	case w.Flags&rdma.SendInline != 0 && int64(w.Length) > int64(q.config.Inline):
		return f.violate(InlineTooLong, span(w))
	case f.options.IWARP && !q.id.dialer && !q.heard:
		return f.violate(AcceptorFirst, span(w))
	}
	return q.checkRange(w)
}

func (q *queue) postSend(w rdma.Work) error {
	if err := q.checkSend(w); err != nil {
		return err
	}
	c := &q.f.counters
	c.Sends++
	if w.Flags&rdma.SendSignalled != 0 {
		c.Signalled++
	}
	if w.Flags&rdma.SendInline != 0 {
		c.Inlined++
	}
	if w.Flags&rdma.SendFence != 0 {
		c.Fences++
	}
	q.lastSend++
	q.sends.push(send{w, q.lastSend, q.buffers.clone(q.bytes(w))})
	if !q.failed {
		q.outbox.push(message{number: q.lastSend, fence: w.Flags&rdma.SendFence != 0, data: q.buffers.clone(q.bytes(w))})
		q.launch()
		q.f.schedule(q)
		q.completeSends()
	}
	return nil
}

// completeSends completes the sends that the device is done with. They overtake only fences.
func (q *queue) completeSends() {
	for ; q.completed < q.sends.size; q.completed++ {
		s := q.sends.at(q.completed)
		if s.number > q.delivered && !q.f.options.IWARP {
			return
		}
		switch c := (completion{Completion: rdma.Completion{ID: s.ID}, send: s.number}); {
		case s.Flags&rdma.SendSignalled == 0:
		case s.Flags&rdma.SendFence != 0:
			q.fences.push(c)
		default:
			q.complete(c)
		}
	}
	for q.fences.size > 0 && q.fences.at(0).send <= q.delivered {
		q.complete(q.fences.pop())
	}
}

// nextReceive returns the receive that an arriving message goes to, if there
// is one. A shared one is q's from then on.
func (q *queue) nextReceive() (w rdma.Work, ok bool) {
	switch {
	case !q.shares():
		if ok = q.filled < q.receives.size; ok {
			w = *q.receives.at(q.filled)
		}
		return w, ok
	case q.placing:
		return q.taken, true
	}
	q.taken, ok = q.group.take()
	return q.taken, ok
}

func (q *queue) completeReceive(w rdma.Work, length int, status rdma.Status) {
	q.complete(completion{Completion: rdma.Completion{ID: w.ID, Length: uint32(length), Status: status}, receive: w})
	if !q.shares() {
		q.filled++
	}
}

func (q *queue) complete(c completion) {
	if !q.gone {
		c.queue, c.Queue = q, q.number
		q.group.cq.add(c)
	}
}

// fail moves q to the error state. The oldest unfinished send gets status, and
// all other work is flushed, signalled or not.
func (q *queue) fail(status rdma.Status) {
	q.failed, q.outbox = true, fifo[message]{}
	for ; q.fences.size > 0; status = rdma.Flushed {
		c := q.fences.pop()
		c.Status = status
		q.complete(c)
	}
	for ; q.completed < q.sends.size; q.completed++ {
		s := q.sends.at(q.completed)
		q.complete(completion{Completion: rdma.Completion{ID: s.ID, Status: status}, send: s.number})
		status = rdma.Flushed
	}
	if q.shares() {
		if q.placing {
			q.group.release(q.taken)
		}
		q.placing = false
		q.group.wake() // a peer that waits must learn that it is in vain
	}
	for q.filled < q.receives.size {
		w := *q.receives.at(q.filled)
		if !q.placing {
			q.checkUntouched(w)
		}
		q.placing = false
		q.completeReceive(w, 0, rdma.Flushed)
	}
}

// release frees the work that c, which is one of q's, stands for.
func (q *queue) release(c completion) {
	switch {
	case c.send != 0:
		for q.sends.size > 0 && q.sends.at(0).number <= c.send {
			q.checkUnchanged(q.sends.at(0))
			q.buffers.recycle(q.sends.pop().copy)
			q.completed--
		}
	case q.shares():
		q.group.release(c.receive)
	default:
		q.reclaim(q.receives.pop())
		q.filled--
	}
}

func (q *queue) Destroy() {
	f := q.f
	f.mu.Lock()
	defer f.mu.Unlock()
	if q.alive(f, "Queue.Destroy") != nil {
		return
	}
	q.gone = true // so that the flush completes nothing
	q.fail(rdma.Flushed)
	q.group.cq.discard(q)
	for q.receives.size > 0 {
		q.reclaim(q.receives.pop())
	}
	for n := range q.sends.size {
		q.checkUnchanged(q.sends.at(n))
	}
	q.retire(f, "a queue")
	q.queues--
	f.giveBack(q.held)
	delete(f.numbers, queueName{q.id.port, q.number})
	q.id.queue = nil
	q.domain.queues--
	delete(f.queues, q)
	f.changed.Broadcast()
}
