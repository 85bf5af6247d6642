package rdmaconn

import (
	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/wire"
)

// SetBuffer leaves both bounds to the receiver, which alone knows what is unread.
// The peer learns of a write buffer from the next message.
func (s *stream) SetBuffer(d link.Dir, size int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if d == link.Write {
		s.tx.buffer = wire.BufferSizeOf(size)
		return
	}
	s.rx.buffer = size
	s.flush()
}

// depth, with the window, is what the peer can write ahead of Read. The memory is
// ours, so the peer's figure can only lower it.
func (r *receiver) depth() int {
	return min(link.Depth(r.peerBuffer.Bytes(), r.buffer), link.Depth(0, r.buffer))
}

// withinBudget measures the floor in unread bytes, so that small messages get it too.
func (b *backlog) withinBudget() bool {
	return b.size < budget.Floor || budget.Allowance(b.memory, b.memory, 0) >= chunkMemory
}

// backlogHasRoom reports whether the peer may have credits for bytes that are unread.
func (s *stream) backlogHasRoom() bool {
	r := &s.rx
	if r.backlog.size >= r.depth() {
		return false
	}
	if !r.heldBack && !r.backlog.withinBudget() {
		budget.Await(s)
	}
	r.heldBack = !r.backlog.withinBudget() // it may have eased before Await
	return !r.heldBack
}

// Relieve implements budget.Waiter.
func (s *stream) Relieve() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rx.heldBack = false
	s.flush()
}
