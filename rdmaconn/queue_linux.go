package rdmaconn

import (
	"time"

	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/rdma"
	"github.com/l5net/l5/internal/sys/mono"
)

// A queue is a stream's queue pair, with the source of its completions and send
// buffers: a *privateQueue or a *member. Its methods run under the stream's lock.
type queue interface {
	// exchange posts what the stream has queued, and wakes its waiters. With arm,
	// the next completion makes an event.
	exchange(arm bool)

	// poll takes in what has completed. It may release the lock meanwhile.
	poll(mode pollMode)

	// arm says that the caller stops polling, and will sleep until an event.
	arm()

	// recheck runs a moment after stream.recheckLater.
	recheck()

	// hasSendBuffer reports whether takeSendBuffer is likely to succeed. If not,
	// one of this stream's sends is under way, and its completion frees a buffer.
	hasSendBuffer() bool

	// takeSendBuffer returns the buffer for the next send, and how much of want
	// it holds. There is none if that is 0.
	takeSendBuffer(want uint32, probe bool) (b buffer, size uint32)

	// free runs last, and without the lock. abrupt says that the peer may have
	// been in the middle of a message.
	free(abrupt bool)
}

type pollMode uint8

const (
	pollOnce     pollMode = iota // short, however busy a shared queue is
	pollSpinning                 // the same, by a caller that will soon poll again
	pollAll                      // everything that had completed before the call
)

// A buffer is a place in registered memory. A private queue needs no key.
type buffer struct{ offset, key uint32 }

func (b buffer) at(offset uint32) buffer { return buffer{b.offset + offset, b.key} }

func (b buffer) work(id uint64, length uint32) rdma.Work {
	return rdma.Work{ID: id, Offset: b.offset, Key: b.key, Length: length}
}

// buildQueue chooses the kind of queue, makes it, and posts every receive.
func (s *stream) buildQueue() error {
	if err := budget.Buffers.Take(0); err != nil { // it counts backlogs too
		return err
	}
	s.device = s.id.Device()
	d, err := s.manager.domain(s.id)
	if err != nil {
		return err
	}
	if takePrivate() {
		err = s.buildPrivate(d)
	} else {
		err = s.buildMember(d)
	}
	if err != nil {
		return budget.ExplainLocked(err)
	}
	s.receives, s.sends = make([]rdma.Work, 0, s.shape.Receives), make([]rdma.Work, 0, s.shape.SendQueue)
	for index := range s.shape.Receives {
		s.queueReceive(index)
	}
	s.rx.granted, s.rx.advertised = s.shape.Window, s.shape.Window
	s.exchange(true)
	return s.end.down
}

// newPair makes the queue pair that s.shape describes. config has the rest.
func (s *stream) newPair(d *domain, config rdma.QueueConfig) (rdma.Queue, error) {
	config.Sends, config.Receives, config.Inline = int(s.shape.SendQueue), int(s.shape.Receives), s.shape.Inline
	pair, err := s.id.NewQueue(d.Domain, config)
	if err == nil {
		s.mem, s.tx.inline = pair.Memory(), pair.Inline()
	}
	return pair, err
}

func (s *stream) exchange(arm bool) {
	if s.queue != nil {
		s.queue.exchange(arm)
	}
}

func (s *stream) poll(mode pollMode) {
	if s.queue != nil {
		s.queue.poll(mode)
	}
}

// freeQueue frees the queue of a stream that is down. The caller holds s.freeing
// and s.mu. It releases s.mu meanwhile, since a member must poll to leave.
func (s *stream) freeQueue() {
	s.wakeWaiters()
	if q, abrupt := s.queue, !s.end.closedInBand; q != nil {
		s.queue, s.mem = nil, nil
		s.mu.Unlock()
		q.free(abrupt)
		s.mu.Lock()
	}
}

// recheckInterval is how long work that will make no event waits for a timer.
const recheckInterval = time.Millisecond

func (s *stream) recheckLater() {
	if s.recheckTimer != nil {
		s.recheckTimer.Reset(recheckInterval)
		return
	}
	s.recheckTimer = mono.AfterFunc(recheckInterval, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.queue != nil {
			s.queue.recheck()
		}
	})
}
