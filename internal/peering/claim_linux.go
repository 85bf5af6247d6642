package peering

import (
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/wire"
)

// This file is the listener's part of a later connection.

// ErrWithdrawn is the reason for a connection whose dialer has stopped waiting.
var ErrWithdrawn = reason.ErrNoAnswer.With("the dialer withdrew its knock")

// An Announcement is a slot as the listener has seen it at one moment.
type Announcement struct {
	*Peering
	index int
	state uint64

	Mark uint8 // for Claim to show
}

// Withdrawn reports whether its dialer had given up by then.
func (a Announcement) Withdrawn() bool { return a.state&announced == 0 }

// NeedsHello reports whether the table alone cannot tie it to a connection: the
// addresses may be another network namespace's, or the dialer has its doubts.
func (a Announcement) NeedsHello() bool { return a.state&needsHello != 0 || a.Door == "" }

// eachAnnouncement includes those that were withdrawn.
func (p *Peering) eachAnnouncement(f func(Announcement, *record)) {
	p.header.announced.each(look, func(index int) {
		if index < int(p.segment.Slots) && p.allow(index) == nil {
			r := recordOf(p.table, index)
			if state := r.state.Load(); state&(claimed|declined) == 0 {
				f(Announcement{Peering: p, index: index, state: state}, r)
			}
		}
	})
}

func (p *Peering) hasAnnouncement() (has bool) {
	p.eachAnnouncement(func(a Announcement, _ *record) { has = has || !a.Withdrawn() })
	return has
}

// Claim opens the slot, and so upgrades the connection at both ends. Otherwise
// the connection stays on TCP. isAhead says that no Accept waits for it.
func (a Announcement) Claim(isAhead bool) (*Slot, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed || a.isOpen(a.index) {
		return nil, ErrWithdrawn
	}
	s, err := a.prepare(a.index)
	if err != nil {
		err = reason.ErrSystem.IfUnexplained(err)
		a.decline(err)
		return nil, err
	}
	s.record.mark.Store(uint32(a.Mark))
	answer := claimed | listenerHolds
	if isAhead {
		answer |= ahead
	}
	if !a.answer(answer) {
		a.settleDown() // a retired peering may have been kept for this
		return nil, ErrWithdrawn
	}
	a.markOpen(s)
	return s, nil
}

// Decline leaves the connection on TCP, and tells the dialer why.
func (a Announcement) Decline(why error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.closed {
		a.decline(why)
		a.settleDown() // a retired peering may have been kept for this
	}
}

func (a Announcement) decline(why error) {
	const framing = 6 // the length, and the fields' tags and lengths
	kind, detail := reason.Explain(why)
	text := &recordOf(a.table, a.index).reason
	body := wire.Reason{Kind: byte(kind), Detail: detail}.Within(len(text) - framing).Frame(wire.KindDecline).Body
	text[0] = byte(copy(text[1:], body))
	a.answer(declined)
}

// answer puts bits in the place of the announcement, unless that has gone. The only
// change that an honest dialer makes to one that stands is to add waiting.
func (a Announcement) answer(bits uint64) bool {
	state := &recordOf(a.table, a.index).state
	for _, seen := range [...]uint64{a.state, a.state | waiting} {
		if seen&announced != 0 && state.CompareAndSwap(seen, seen&^announced|bits) {
			if seen&waiting != 0 {
				a.bell.ring(a.index)
			}
			return true
		}
	}
	return false
}
