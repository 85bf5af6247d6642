package peering

import (
	"sync/atomic"
	"time"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/pool"
	"github.com/l5net/l5/internal/ring"
	"github.com/l5net/l5/internal/sys/mono"
)

// A Slot is one end's place for one connection after another. Whoever has opened
// it may use it until Close. It implements pool.Outlet and pool.Inlet.
type Slot struct {
	*Peering
	index  int
	record *record

	rx pool.Reader

	// These lie between a reader's fields and a writer's, which often run on different CPUs.
	sleepers [2]sleeper  // by link.Dir
	Woke     atomic.Bool // see link.Profile

	tx  pool.Writer
	use uint64 // the state's count of uses, in tx's connection; guarded by tx

	// While it is not open, Peering.mu guards these.
	since time.Duration // mono.Now when it was announced, or released
	kept  bool          // it was released, and not swept since
}

// prepare returns a slot that is not open, unless a budget is spent.
// It needs p.mu, as markOpen and release do.
func (p *Peering) prepare(index int) (*Slot, error) {
	if err := checkBudgets(); err != nil {
		return nil, err
	}
	s := p.bell.slot(index)
	if s == nil {
		s = &Slot{Peering: p, index: index, record: recordOf(p.table, index)}
		s.tx.Init(&p.Out, s)
		s.rx.Init(&p.In, s)
		p.bell.add(s)
	}
	return s, nil
}

func (p *Peering) isOpen(index int) bool { return p.inUse[index/64]>>(index%64)&1 != 0 }

func (p *Peering) markOpen(s *Slot) {
	p.inUse[s.index/64] |= 1 << (s.index % 64)
	p.countOpen(1)
	s.kept = false
	p.bell.moved()
}

func (p *Peering) countOpen(more int) {
	p.open += more
	p.In.MapBelow(2 * int64(p.open) * int64(p.segment.RingSize)) // chunks leave gaps
}

// Rings returns this end of each ring, for a new connection.
func (s *Slot) Rings() (*pool.Writer, *pool.Reader) {
	s.tx.Lock()
	defer s.tx.Unlock()
	s.use = s.record.state.Load() / oneUse
	s.tx.Start(&s.record.controls[s.end])
	s.rx.Start(&s.record.controls[s.end.other()])
	s.Woke.Store(false)
	return &s.tx, &s.rx
}

// Bell returns where a call in direction d sleeps.
func (s *Slot) Bell(d link.Dir) link.Bell { return &s.sleepers[d] }

// Ring wakes the peer's calls on this slot.
func (s *Slot) Ring() {
	s.Woke.Store(true)
	s.bell.ring(s.index)
}

// Relieve has this end's write try again.
func (s *Slot) Relieve() { s.sleepers[link.Write].interrupt() }

// ReaderGone implements pool.Outlet.
func (s *Slot) ReaderGone() bool {
	state := s.record.state.Load()
	return state/oneUse != s.use || state&s.end.other().holds() == 0 || s.exited()
}

// SetParked implements pool.Outlet. A slot that was released may be in its next use by now.
func (s *Slot) SetParked(parked bool) bool {
	word := &s.record.state
	if !parked {
		word.And(^s.end.parks())
		return true
	}
	// A reader that closes sets its end and then looks for the bit, so one sees the other.
	state, opposite := word.Load(), &s.record.controls[s.end.other()]
	return state/oneUse == s.use && word.CompareAndSwap(state, state|s.end.parks()) && opposite.End()&ring.Closed == 0
}

// WriterAway implements pool.Inlet.
func (s *Slot) WriterAway() bool {
	return s.record.state.Load()&s.end.other().parks() != 0 || s.Dead()
}

// Close ends the connection that Rings has begun, and gives the slot up.
func (s *Slot) Close(abort bool) {
	end := ring.Closed | ring.Finished
	if abort {
		end = ring.Closed | ring.Aborted
	}
	s.tx.Lock()
	s.tx.SetEnd(end)
	s.tx.Close(abort)
	s.tx.Unlock()
	s.rx.Close()

	s.mu.Lock()
	defer s.mu.Unlock()
	s.release()
}

// Abort gives up a slot that has carried nothing. A peer that is using it already
// sees a reset.
func (s *Slot) Abort() {
	s.Rings()
	s.Close(true)
}

func (s *Slot) release() {
	s.record.state.And(^s.end.holds())
	s.inUse[s.index/64] &^= 1 << (s.index % 64)
	s.countOpen(-1)
	s.since, s.kept = mono.Now(), true
	s.bell.moved()
	s.settleDown()
}
