package rdmaconn

import (
	"slices"

	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/rdma"
	"github.com/l5net/l5/internal/rdma/sizing"
)

const (
	// maxBorrowed is one member's share of the pool of send buffers.
	maxBorrowed = 4

	// keptForProbes is how many send buffers data leaves in the pool.
	keptForProbes = 2
)

// A member is the queue of a stream that uses a sharedQueue. It only posts: its
// completions come from whoever polls that. The stream's lock guards it.
type member struct {
	stream   *stream
	shared   *sharedQueue
	pair     rdma.Queue
	borrowed []borrowedBuffer // the oldest first; it never grows
}

// A borrowedBuffer is out of the pool until that send is acknowledged.
type borrowedBuffer struct {
	buffer
	send uint64
}

func (s *stream) buildMember(d *domain) (err error) {
	if err := budget.Locked.Take(sizing.MemberOverhead); err != nil {
		return err
	}
	m := &member{stream: s, borrowed: make([]borrowedBuffer, 0, maxBorrowed)}
	if m.shared, s.block, err = d.reserveBlock(s.device.IWARP); err != nil {
		budget.Locked.Add(-sizing.MemberOverhead)
		return err
	}
	s.shape = m.shared.size.Shape
	if m.pair, err = s.newPair(d, rdma.QueueConfig{Tag: s.tag, Group: m.shared.group}); err != nil {
		m.release()
		return err
	}
	s.queue = m
	m.shared.addMember(s, m.pair.Number())
	return nil
}

func (m *member) free(abrupt bool) {
	m.shared.removeMember(m.pair.Number(), abrupt)
	m.pair.Destroy()
	for _, b := range m.borrowed {
		m.shared.sends.put(b.buffer)
	}
	m.release()
}

func (m *member) release() {
	m.shared.releaseBlock(m.stream.block)
	budget.Locked.Add(-sizing.MemberOverhead)
}

func (m *member) exchange(bool) {
	s := m.stream
	for len(m.borrowed) > 0 && m.borrowed[0].send <= s.tx.acked {
		m.shared.sends.put(m.borrowed[0].buffer)
		m.borrowed = slices.Delete(m.borrowed, 0, 1)
	}
	s.queueDue()
	if s.end.down == nil && len(s.receives)+len(s.sends) > 0 {
		if _, err := m.pair.Exchange(rdma.Batch{Receives: s.receives, Sends: s.sends}, nil); err != nil {
			s.markDown(err)
		}
	}
	s.receives, s.sends = s.receives[:0], s.sends[:0]
	s.wakeWaiters()
}

func (m *member) poll(mode pollMode) {
	m.stream.mu.Unlock()
	m.shared.polling.Lock()
	m.shared.poll(false, mode)
	m.shared.polling.Unlock()
	m.stream.mu.Lock()
}

// arm has nothing to do, since a shared queue is armed again at each event.
func (*member) arm() {}

func (m *member) recheck() { m.exchange(false) }

func (m *member) hasSendBuffer() bool {
	return len(m.borrowed) == 0 && m.stream.ownBufferFree() ||
		len(m.borrowed) < maxBorrowed && m.shared.sends.spare.Load() > m.poolReserve(false)
}

// poolReserve returns how many buffers a send must leave in the pool. Half of it
// is for members that have none, so that it takes many stopped peers to hold it all.
func (m *member) poolReserve(probe bool) int32 {
	switch {
	case probe:
		return 0
	case len(m.borrowed) > 0:
		return int32(m.shared.size.Sends / 2)
	}
	return keptForProbes
}

// takeSendBuffer uses the stream's own buffer for small messages, and for large
// ones piece by piece while the pool is dry.
func (m *member) takeSendBuffer(want uint32, probe bool) (buffer, uint32) {
	s := m.stream
	large := want > s.shape.SendSize
	if (large || !s.ownBufferFree()) && len(m.borrowed) < maxBorrowed {
		if b, ok := m.shared.sends.take(m.poolReserve(probe)); ok {
			m.borrowed = append(m.borrowed, borrowedBuffer{b, s.tx.queued + 1})
			return b, min(want, sizing.PoolBufferSize)
		}
	}
	switch {
	case probe: // other members' probes have the pool's last, and nothing says when they return it
		s.recheckLater()
	case !large || len(m.borrowed) == 0:
		return s.takeOwnBuffer(want)
	}
	return buffer{}, 0
}
