package peering

import (
	"context"
	"errors"
	"io/fs"
	"math/bits"
	"time"

	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/ring"
	"github.com/l5net/l5/internal/sys/mono"
	"github.com/l5net/l5/internal/sys/sock"
	"github.com/l5net/l5/internal/wire"
)

// This file is the dialer's part of a later connection.

var (
	errRetired = reason.ErrNoAnswer.With("the listener has retired the peering")
	errFull    = reason.ErrLimit.With("the peering has no free slot")
	errHungUp  = reason.ErrHandshake.With("the peer hung up")
)

// Usable reports whether an announcement is likely to find a slot and a listener,
// and whether no other listener can get the connection.
func (p *Peering) Usable() (usable, alone bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || p.open >= int(p.segment.Slots) {
		return false, false
	}
	if p.isRetired() || p.HungUp() {
		p.Forget()
		p.settleDown()
		return false, false
	}
	return true, p.header.alone.Load() != 0
}

// Forget keeps later dials from the peering. Its connections go on.
func (p *Peering) Forget() { p.Set.remove(p) }

// Announce opens a slot for the TCP connection with these addresses. With
// byHello set, the listener claims it only for a hello. Settle must follow.
func (p *Peering) Announce(addresses wire.Knock, byHello bool) (*Slot, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, errRetired
	}
	s, err := p.openFree()
	if err != nil {
		return nil, err
	}
	s.record.controls = [2]ring.Control{}
	for i, word := range pack(addresses) {
		s.record.addresses[i].Store(word)
	}
	state := announced
	if byHello {
		state |= needsHello
	}
	s.record.state.Or(state)
	p.header.announced.set(s.index)
	s.since = mono.Now()
	if p.isRetired() && s.record.state.And(^announced)&announced != 0 {
		s.release()
		return nil, errRetired
	}
	return s, nil
}

// openFree takes the lowest slot that neither end holds, so that the others can be swept.
func (p *Peering) openFree() (*Slot, error) {
	for at, word := range &p.inUse {
		for unused := ^word; unused != 0; unused &= unused - 1 {
			index := at*64 + bits.TrailingZeros64(unused)
			if index >= int(p.segment.Slots) {
				return nil, errFull
			}
			if err := p.back(index); err != nil {
				return nil, reason.ErrSystem.IfUnexplained(err)
			}
			word := &recordOf(p.table, index).state
			state := word.Load()
			next := (state/oneUse+1)*oneUse | dialerHolds
			if state&listenerHolds != 0 || !word.CompareAndSwap(state, next) {
				continue
			}
			s, err := p.prepare(index)
			if err != nil {
				word.And(^dialerHolds)
				return nil, err
			}
			p.markOpen(s)
			return s, nil
		}
	}
	return nil, errFull
}

// Answered reports whether there is no more to wait for.
func (s *Slot) Answered() bool { return s.record.state.Load()&announced == 0 || s.Dead() }

// Claimed reports whether the answer is a claim.
func (s *Slot) Claimed() bool { return s.record.state.Load()&(announced|claimed) == claimed }

// Mark returns what the claim shows.
func (s *Slot) Mark() uint8 { return uint8(s.record.mark.Load()) }

// Declined returns the reason, if the answer is a decline.
func (s *Slot) Declined() error {
	if s.record.state.Load()&(announced|declined) != declined {
		return nil
	}
	return s.record.whyDeclined()
}

// Await sleeps until the slot is answered, ctx ends or deadline passes.
func (s *Slot) Await(ctx context.Context, deadline time.Time) {
	sleeper, until := &s.sleepers[0], mono.At(deadline)
	over := func(uintptr) bool {
		s.record.state.Or(waiting)
		return s.Answered() || ctx.Err() != nil || mono.Now() >= until
	}
	if ctx.Done() != nil {
		defer context.AfterFunc(ctx, sleeper.interrupt)()
	}
	for !over(0) {
		sleeper.SetDeadline(until)
		sleeper.Wait(over)
	}
}

// Accepting reports whether an Accept was waiting for the last connection.
func (s *Slot) Accepting() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.accepting
}

// Nudge tells the listener that announcements wait, unless this one is answered or
// another nudge has come after it. A listener sees them by itself only when it accepts.
func (s *Slot) Nudge() error {
	s.mu.Lock()
	due, now := s.nudgedAt <= s.since, mono.Now()
	s.mu.Unlock()
	if !due || s.Answered() {
		return nil
	}
	if err := s.touchDoor(); err != nil {
		return reason.ErrSystem.Because(err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.nudgedAt = now
	return nil
}

func (p *Peering) touchDoor() error {
	if p.File == nil {
		return sock.Touch(p.Door)
	}
	if err := p.File.Touch(); !errors.Is(err, fs.ErrNotExist) { // an Accept may take the connection all the same
		return err
	}
	return nil
}

// Settle withdraws the announcement, unless the listener has been first. It
// releases a slot that is not claimed. why is then nil if no answer has come.
func (s *Slot) Settle() (isClaimed bool, why error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	state := s.record.state.And(^announced)
	if state&announced == 0 { // a withdrawal stays listed, to give the listener its reason
		s.header.announced.clear(s.index)
	}
	switch {
	case state&(announced|claimed) == claimed:
		s.accepting = state&ahead == 0
		return true, nil
	case state&announced == 0:
		why = s.record.whyDeclined()
	case s.Dead():
		why = errHungUp
	}
	s.release()
	return false, why
}

func (r *record) whyDeclined() error {
	text := r.reason
	body := text[1:][:min(int(text[0]), len(text)-1)]
	m, err := wire.ParseReason(wire.Frame{Kind: wire.KindDecline, Body: body}, wire.KindDecline)
	if err != nil {
		return reason.ErrHandshake.Because(err)
	}
	return reason.Kind(m.Kind).AtPeer(m.Detail)
}
