package strictdev

import (
	"fmt"

	"github.com/l5net/l5/internal/rdma"
)

// queue implements rdma.Queue.
type queue struct {
	subject
	f      *Fabric
	id     *id
	domain *domain
	config rdma.QueueConfig
	memory []byte

	// Work stays in these until it is polled.
	sends     fifo[send]
	receives  fifo[rdma.Work]
	completed int // of sends
	filled    int // of receives

	lastSend    uint64 // sends are numbered from 1
	delivered   uint64 // the last that the peer's device has
	completions fifo[completion]
	outbox      fifo[message]
	buffers     buffers

	armed   bool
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

type completion struct {
	rdma.Completion
	send uint64 // its number; 0 for a receive
}

func (i *id) NewQueue(d rdma.Domain, c rdma.QueueConfig) (rdma.Queue, error) {
	f := i.f
	f.lockFor(NewQueue)
	defer f.mu.Unlock()
	own, ok := d.(*domain)
	if err := i.begin(NewQueue, ok && own.device == i.device && i.queue == nil && c.Tag != 0); err != nil {
		return nil, err
	}
	if err := own.alive(f, "NewQueue's domain"); err != nil {
		return nil, err
	}
	c.Inline = min(c.Inline, f.options.Inline)
	i.queue = &queue{f: f, id: i, domain: own, config: c, memory: make([]byte, c.Memory)}
	f.queues[i.queue] = true
	own.queues++
	return i.queue, nil
}

func (q *queue) Memory() []byte {
	q.f.mu.Lock()
	defer q.f.mu.Unlock()
	_ = q.alive(q.f, "Memory")
	return q.memory
}

func (q *queue) Inline() int { return q.config.Inline }

func (q *queue) Exchange(b rdma.Batch, done []rdma.Completion) (int, error) {
	f := q.f
	f.lockFor(Exchange)
	defer f.mu.Unlock()
	if err := q.alive(f, "Exchange"); err != nil {
		return 0, err
	}
	f.counters.Exchanges++
	err := f.call(Exchange)
	if err == nil {
		err = q.post(b)
	}
	q.refused = q.refused || err != nil
	q.armed = q.armed || b.Arm && err == nil
	if pause := f.faults.preempt; pause != nil && len(b.Sends) > 0 {
		f.faults.preempt = nil
		f.mu.Unlock()
		pause()
		f.mu.Lock()
	}
	return q.poll(done[:min(len(done), rdma.MaxBatch)]), err
}

func (q *queue) post(b rdma.Batch) error {
	switch {
	case len(b.Receives) > rdma.MaxBatch || len(b.Sends) > rdma.MaxBatch:
		return q.f.violate(Misuse, "a batch is too long")
	case q.refused && len(b.Receives)+len(b.Sends) > 0:
		return q.f.violate(Misuse, "a post follows a failed Exchange")
	case len(b.Sends) > 0:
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
	if w.Length == 0 {
		return q.f.violate(Misuse, "a receive is empty")
	}
	if err := q.checkRange(w); err != nil {
		return err
	}
	taint(q.bytes(w))
	q.receives.push(w)
	q.f.counters.Receives++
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
		q.f.schedule(q)
		q.completeSends()
	}
	return nil
}

// completeSends completes, in order, the sends that the device is done with.
func (q *queue) completeSends() {
	for ; q.completed < q.sends.size; q.completed++ {
		s := q.sends.at(q.completed)
		if s.number > q.delivered && (!q.f.options.IWARP || s.Flags&rdma.SendFence != 0) {
			return
		}
		if s.Flags&rdma.SendSignalled != 0 {
			q.complete(completion{rdma.Completion{ID: s.ID}, s.number})
		}
	}
}

func (q *queue) completeReceive(length int, status rdma.Status) {
	q.complete(completion{Completion: rdma.Completion{ID: q.receives.at(q.filled).ID, Length: uint32(length), Status: status}})
	q.filled++
}

func (q *queue) complete(c completion) {
	q.completions.push(c)
	if q.armed {
		q.armed = false
		q.f.counters.Events++
		q.domain.completions.push(q.config.Tag, &q.subject)
	}
}

// fail moves q to the error state. The oldest unfinished send gets status, and
// all other work is flushed, signalled or not.
func (q *queue) fail(status rdma.Status) {
	q.failed, q.outbox = true, fifo[message]{}
	for ; q.completed < q.sends.size; q.completed++ {
		s := q.sends.at(q.completed)
		q.complete(completion{rdma.Completion{ID: s.ID, Status: status}, s.number})
		status = rdma.Flushed
	}
	for q.filled < q.receives.size {
		if !q.placing {
			q.checkUntouched(*q.receives.at(q.filled))
		}
		q.placing = false
		q.completeReceive(0, rdma.Flushed)
	}
}

func (q *queue) poll(done []rdma.Completion) (n int) {
	for ; n < len(done) && q.completions.size > 0; n++ {
		c := q.completions.pop()
		done[n] = c.Completion
		if c.send == 0 {
			q.receives.pop()
			q.filled--
		}
		for q.sends.size > 0 && q.sends.at(0).number <= c.send {
			q.checkUnchanged(q.sends.at(0))
			q.buffers.recycle(q.sends.pop().copy)
			q.completed--
		}
	}
	return n
}

func (q *queue) Destroy() {
	f := q.f
	f.mu.Lock()
	defer f.mu.Unlock()
	if q.alive(f, "Queue.Destroy") != nil {
		return
	}
	q.armed = false
	q.fail(rdma.Flushed)
	for n := range q.sends.size {
		q.checkUnchanged(q.sends.at(n))
	}
	q.retire(f, "a queue")
	f.bury(q.memory)
	q.id.queue = nil
	q.domain.queues--
	delete(f.queues, q)
	f.changed.Broadcast()
}
