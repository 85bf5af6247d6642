package rdmaconn

import (
	"runtime"
	"sync/atomic"

	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/rdma"
	"github.com/l5net/l5/internal/rdma/sizing"
)

// A privateQueue has a completion queue and buffers of its own, and the stream's
// callers poll it. The stream's lock guards it.
type privateQueue struct {
	stream *stream
	tag    rdma.Tag
	pair   rdma.Queue
	done   [rdma.MaxBatch]rdma.Completion
	armed  bool // the next completion will make an event
	polled bool // a caller has spun on it since the last recheck
}

// privateQueues counts the process's, and those that are being made.
var privateQueues atomic.Int64

func takePrivate() bool {
	for {
		n := privateQueues.Load()
		if !sizing.MayBePrivate(n, budget.Locked.Limit()) || budget.Locked.Take(sizing.PrivateCost()) != nil {
			return false
		} else if privateQueues.CompareAndSwap(n, n+1) {
			return true
		}
		budget.Locked.Add(-sizing.PrivateCost())
	}
}

// buildPrivate comes after takePrivate, which it undoes if it fails.
func (s *stream) buildPrivate(d *domain) (err error) {
	q := &privateQueue{stream: s}
	q.tag, s.shape = s.manager.newTag(q), sizing.Private
	if q.pair, err = s.newPair(d, rdma.QueueConfig{Tag: q.tag, Memory: int(sizing.Pages(s.shape.Block()))}); err != nil {
		q.release()
		return err
	}
	s.queue = q
	return nil
}

func (q *privateQueue) free(bool) {
	q.pair.Destroy()
	q.release()
}

func (q *privateQueue) release() {
	q.stream.manager.handlers.Delete(q.tag)
	budget.Locked.Add(-sizing.PrivateCost())
	privateQueues.Add(-1)
}

// exchange also handles completions, until there is nothing more to post.
// Usually that takes one call to the device.
func (q *privateQueue) exchange(arm bool) {
	s := q.stream
	defer s.wakeWaiters()
	// Completions make more work, without end if the peer uses each grant
	// before the poll that follows it. The bound lets others have the lock.
	for range 8 {
		batch := rdma.Batch{Arm: arm && !q.armed}
		if s.end.down == nil {
			batch.Receives, batch.Sends = s.receives, s.sends
		}
		q.armed = q.armed || arm
		n, err := q.pair.Exchange(batch, q.done[:])
		s.receives, s.sends, s.rx.urgent = s.receives[:0], s.sends[:0], false
		for _, done := range q.done[:n] {
			s.complete(done, nil)
		}
		if err != nil {
			s.markCompletionsLost(err)
		}
		s.queueDue()
		if n < len(q.done) && len(s.sends) == 0 && !s.rx.urgent {
			return
		}
	}
	s.recheckLater()
}

func (q *privateQueue) poll(mode pollMode) {
	q.polled = q.polled || mode == pollSpinning
	q.exchange(false)
}

func (q *privateQueue) arm() {
	if q.polled = false; !q.armed {
		q.exchange(true)
	}
}

func (q *privateQueue) hasSendBuffer() bool { return q.stream.ownBufferFree() }

func (q *privateQueue) takeSendBuffer(want uint32, _ bool) (buffer, uint32) {
	return q.stream.takeOwnBuffer(want)
}

func (q *privateQueue) failed(err error) { q.stream.failed(err) }

func (q *privateQueue) completed() {
	s := q.stream
	s.mu.Lock()
	defer s.mu.Unlock()
	q.armed = false
	// Arming can be a system call. A caller that was waiting goes first, and
	// usually arms the queue itself when it next waits.
	if wanted := s.wanted; wanted != [2]bool{} {
		if s.exchange(false); s.wanted != wanted && runtime.GOMAXPROCS(0) == 1 {
			s.mu.Unlock()
			runtime.Gosched()
			s.mu.Lock()
		}
	}
	if !q.armed && s.queue != nil {
		q.recheck()
	}
}

// recheck handles completions, and sees to it that later ones are handled too.
// While callers poll, an event for each message would be wasted, so the queue
// stays unarmed, and a timer looks whether they still do.
func (q *privateQueue) recheck() {
	s := q.stream
	polling := q.polled && s.wanted == [2]bool{} && s.awaited == nil
	q.polled = false
	q.exchange(!polling)
	if !q.armed {
		s.recheckLater()
	}
}
