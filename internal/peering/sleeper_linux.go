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
	woken      bool          // since the last SetDeadline
	prev, next *sleeper      // nil unless it is a follower
	unlisted   chan struct{} // where a follower waits to be woken or promoted
}

func (s *sleeper) init(b *bell) {
	s.bell, s.lead = b, b.lead
	mono.Outside(func() { s.unlisted = make(chan struct{}, 1) })
}

func (s *sleeper) unlist() {
	s.prev.next, s.next.prev = s.next, s.prev
	s.prev, s.next = nil, nil
	s.unlisted <- struct{}{}
}

func (s *sleeper) SetDeadline(at time.Duration) {
	if at == link.LongAgo {
		s.interrupt()
		return
	}
	s.deadline = at
	s.bell.mu.Lock()
	s.woken = false
	s.bell.mu.Unlock()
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
	defer b.mu.Unlock()
	switch {
	case s.woken || b.dead.Load():
	case b.leader == nil:
		b.leader = s
	default:
		s.prev, s.next = b.followers.prev, &b.followers
		s.prev.next, s.next.prev = s, s
		b.mu.Unlock()
		<-s.unlisted
		b.mu.Lock()
	}
	return b.leader == s
}

func (s *sleeper) Check() { s.bell.probe() }
