package peering

import (
	"time"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/sys/mono"
)

// A sleeper is one direction of a slot at its peering's bell. It implements link.Bell.
type sleeper struct {
	bell *bell

	// Only the call that sleeps uses these.
	deadline time.Duration
	timer    *mono.Timer
	lead     func(fd uintptr) bool // bell.lead, bound once

	// bell.mu guards these.
	woken      bool      // while it was not listed: its next or present sleep ends
	prev, next *sleeper  // nil unless it is a follower
	promoted   chan bool // where a follower waits; false wakes it
}

func (s *sleeper) init(b *bell) {
	s.bell, s.lead = b, b.lead
	mono.Outside(func() { s.promoted = make(chan bool, 1) })
}

func (s *sleeper) unlist(promoted bool) {
	s.prev.next, s.next.prev = s.next, s.prev
	s.prev, s.next = nil, nil
	s.promoted <- promoted
}

func (s *sleeper) SetDeadline(at time.Duration) {
	if at == link.LongAgo {
		s.interrupt()
	} else {
		s.deadline = at
	}
}

func (s *sleeper) interrupt() {
	s.bell.mu.Lock()
	defer s.bell.mu.Unlock()
	s.bell.interrupt(s)
}

func (s *sleeper) Wait(done func(uintptr) bool) {
	if done(0) {
		return
	}
	if s.deadline != 0 {
		if left := s.deadline - mono.Now(); s.timer == nil {
			s.timer = mono.AfterFunc(left, s.interrupt)
		} else {
			s.timer.Reset(left)
		}
		defer s.timer.Stop()
	}
	if s.follow() {
		_ = s.bell.raw.Read(s.lead)
		s.bell.resign()
	}
}

// follow waits while another call leads, and reports whether s now does.
func (s *sleeper) follow() (leads bool) {
	b := s.bell
	b.mu.Lock()
	switch {
	case s.woken || b.dead.Load():
		s.woken = false
	case b.leader == nil:
		b.leader, leads = s, true
	default:
		s.prev, s.next = b.followers.prev, &b.followers
		s.prev.next, s.next.prev = s, s
		b.mu.Unlock()
		return <-s.promoted
	}
	b.mu.Unlock()
	return leads
}

func (s *sleeper) Check() { s.bell.probe() }
