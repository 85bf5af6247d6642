package peering

import (
	"time"

	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/ring"
	"github.com/l5net/l5/internal/sys/memfd"
	"github.com/l5net/l5/internal/sys/mono"
)

// A Slot is one end's place for one connection after another. Whoever has opened
// it may use it until Release. It implements ring.Host.
type Slot struct {
	*Peering
	index    int
	record   *record
	sleepers [2]sleeper // by link.Dir

	NeededAt time.Duration // for its connections: when one last used most of the ring's pages

	// While it is not open, Peering.mu guards these.
	rings   []byte        // nil unless they are mapped
	use     uint64        // the state's count of uses, when it was opened
	since   time.Duration // mono.Now when it was announced, or released
	left    ring.Writer   // as the last connection has left it
	counted int           // the outgoing ring's part of budget.Buffers
}

// prepare returns a slot that is not open, with all that can fail acquired.
// It needs p.mu, as markOpen and release do.
func (p *Peering) prepare(index int) (s *Slot, err error) {
	// Ring bytes are counted as they are touched. A new connection needs some to be left.
	if err := budget.Buffers.Take(0); err != nil {
		return nil, err
	}
	if s = p.bell.slot(index); s == nil {
		s = &Slot{Peering: p, index: index, record: recordOf(p.table, index)}
		p.bell.add(s)
	}
	if s.rings == nil {
		s.rings, err = p.mapAt(ringsAt(p.segment, index), 2*int(p.segment.RingSize))
	}
	return s, err
}

func (p *Peering) isOpen(index int) bool { return p.inUse[index/64]>>(index%64)&1 != 0 }

func (p *Peering) markOpen(s *Slot, state uint64) {
	p.inUse[s.index/64] |= 1 << (s.index % 64)
	p.open++
	s.use = state / oneUse
	p.bell.moved()
}

// Memory returns the data of the ring that this end writes, and of the other.
func (s *Slot) Memory() (out, in []byte) {
	size := len(s.rings) / 2
	return s.rings[int(s.end)*size:][:size:size], s.rings[int(s.end.other())*size:][:size:size]
}

// Rings returns this end of each ring, for a new connection. h passes its calls on to s.
func (s *Slot) Rings(h ring.Host) (ring.Writer, ring.Reader) {
	out, in := s.Memory()
	tx := ring.NewWriter(&s.record.controls[s.end], out, h)
	tx.Inherit(s.left.Spread())
	return tx, ring.NewReader(&s.record.controls[s.end.other()], in, h)
}

// Bell returns where a call in direction d sleeps.
func (s *Slot) Bell(d link.Dir) link.Bell { return &s.sleepers[d] }

// Ring wakes the peer's calls on this slot.
func (s *Slot) Ring() { s.bell.ring(s.index) }

// Free gives pages of its rings back to the system.
func (*Slot) Free(pages []byte) { memfd.Free(pages) }

// Count sets the outgoing ring's part of budget.Buffers.
func (s *Slot) Count(bytes int) {
	budget.Buffers.Add(int64(bytes - s.counted))
	s.counted = bytes
}

// Counted returns that part.
func (s *Slot) Counted() int { return s.counted }

// Release gives the slot up, after tx has set its end.
func (s *Slot) Release(tx ring.Writer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.left = tx
	s.release()
}

// Abort gives up a slot that has carried nothing. A peer that is using it already
// sees a reset.
func (s *Slot) Abort() {
	tx, _ := s.Rings(s)
	tx.SetEnd(ring.Closed | ring.Aborted)
	s.Release(tx)
}

func (s *Slot) release() {
	s.record.state.And(^s.end.holds())
	s.inUse[s.index/64] &^= 1 << (s.index % 64)
	s.open--
	s.since = mono.Now()
	s.bell.moved()
	s.settleDown()
}
