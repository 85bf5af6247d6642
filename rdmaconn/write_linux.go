package rdmaconn

import (
	"sync/atomic"
	"time"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/sys/mono"
	"github.com/l5net/l5/internal/wire"
)

// A write either confirms, and ends when the peer's device has its last byte, or only
// queues. Queued bytes have their credit, so they need nothing more of the peer's process.

func (s *stream) TryWrite(p []byte) (int, error) { return s.tryWrite(p, s.options.Pipeline) }

// TryQueue implements link.Queuer.
func (s *stream) TryQueue(p []byte) (int, error) { return s.tryWrite(p, true) }

func (s *stream) tryWrite(p []byte, queues bool) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := &s.tx
	if !s.ready(link.Write) || t.open.size > 0 {
		s.poll(pollOnce)
	}
	if s.end.over() {
		return s.writeAfterEnd(p)
	}
	begun := t.partial
	s.beginWrite(len(p))
	n := s.send(p, t.wholeFlag())
	return n, s.endWrite(n < len(p) && (begun || n > 0), n == len(p), queues)
}

// TryConfirm implements link.Queuer.
func (s *stream) TryConfirm() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.options.Pipeline:
	case s.end.over():
		s.tx.confirming = true
		_, err = s.writeAfterEnd(nil)
	default:
		err = s.endWrite(false, true, false)
	}
	return err
}

func (s *stream) beginWrite(size int) {
	t := &s.tx
	if s.options.Pipeline && size > 0 {
		if t.sharing = !t.partial && size <= int(t.receiveSize/2); !t.partial {
			s.notePipelinedWrite()
		}
	}
	t.partial = true // as far as the completions that send polls can know
}

// endWrite ends a try, after which a Write has handed over some of its bytes, all
// of them, or neither. This is what makes a Write wait for the acknowledgement.
func (s *stream) endWrite(some, all, queues bool) error {
	t := &s.tx
	t.partial = some
	s.showUnacked()
	s.flush()
	switch {
	case t.confirmed():
	case queues:
		s.resetOnExit()
	case all && !t.confirming:
		s.pollForAck()
	}
	if t.open.size > 0 && s.queue != nil {
		s.queue.arm() // credits must not wait for the next call
	}
	t.confirming = all && !queues && !t.confirmed()
	if s.cancelResetOnExit(); t.confirming {
		return link.ErrInFlight
	}
	return nil
}

const (
	// ackPatience is about what a sleep and a wake-up cost, and several round trips in a rack.
	ackPatience = 20 * time.Microsecond

	maxAckSkips = 1023
)

// An ackTrial is what the streams of one queue know of their round trips. Racing updates
// only blur it.
type ackTrial struct{ skips, backoff atomic.Int32 }

// pollForAck polls while acknowledgements come within ackPatience. Unlike a wait for the
// peer's process, it is no bet on a CPU, so it does not ask package spin. Each try measures
// the round trip, and after each that finds it long, twice as many writes go without.
func (s *stream) pollForAck() {
	t, trial := &s.tx, &s.store.acks
	if trial.skips.Load() > 0 {
		trial.skips.Add(-1)
		return
	}
	for acked, since := t.acked, mono.Now(); !t.confirmed() && s.end.down == nil; {
		s.poll(pollSpinning)
		s.mu.Unlock() // for the reader's sake
		now := mono.Now()
		s.mu.Lock()
		if now-since > ackPatience {
			skips := min(2*trial.backoff.Load()+1, maxAckSkips)
			trial.backoff.Store(skips)
			trial.skips.Store(skips)
			return
		}
		if t.acked != acked {
			acked, since = t.acked, now
		}
	}
	trial.backoff.Store(trial.backoff.Load() / 2)
}

// Room counts on no buffer from a shared queue's pool. Push keeps what lacks
// credits all the same: the rest of link.MinRoom in a small window, or an overshoot.
func (s *stream) Room() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := &s.tx
	t.confirming = false // the caller may now wait for room
	if !s.end.over() && !s.canWrite() {
		return 0
	}
	credits := min(t.credits(), s.shape.Window)
	if t.open.size > 0 {
		credits--
	}
	return max(int(credits)*int(min(t.receiveSize, s.shape.SendSize)-wire.PacketHeaderSize), link.MinRoom)
}

func (s *stream) Push(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.end.over() {
		return s.writeAfterEnd(p)
	}
	t := &s.tx
	s.beginWrite(len(p))
	if n := s.send(p, t.wholeFlag()); n < len(p) {
		t.pushed = append(t.pushed, p[n:]...)
		s.resetOnExit()
	}
	return len(p), s.endWrite(false, true, s.options.Pipeline)
}

func (s *stream) Abandon() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tx.confirming, s.tx.partial = false, false
	if s.flush(); !s.tx.confirmed() {
		s.resetOnExit()
	}
	s.cancelResetOnExit()
}
