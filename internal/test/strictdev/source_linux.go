package strictdev

import (
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/rdma"
)

// ackPatience is how long a Destroy waits for an Ack, where a real one hangs.
var ackPatience = 5 * time.Second

// A subject is something that events are about.
type subject struct {
	gone    bool
	unacked int
}

// retire drops the subject's unread events, and waits for those that were read.
func (s *subject) retire(f *Fabric, what string) {
	s.gone = true
	if !f.await(ackPatience, func() bool { return s.unacked == 0 }) {
		_ = f.violate(Unacknowledged, "destroying "+what+" would hang")
	}
}

// alive records a violation if the subject has been destroyed.
func (s *subject) alive(f *Fabric, method string) error {
	if s.gone {
		return f.violate(UseAfterDestroy, method)
	}
	return nil
}

type notice[E rdma.Event | rdma.AsyncEvent | rdma.Tag] struct {
	event E
	about *subject // may be nil
}

// source implements rdma.Source.
type source[E rdma.Event | rdma.AsyncEvent | rdma.Tag] struct {
	f       *Fabric
	fd      int
	closed  bool
	waiting fifo[notice[E]]
	taken   bool // last is not acknowledged
	last    notice[E]
	count   [8]byte // the eventfd's buffer
}

func (s *source[E]) open(f *Fabric) (err error) {
	s.f = f
	s.fd, err = unix.Eventfd(0, unix.EFD_NONBLOCK|unix.EFD_CLOEXEC)
	return os.NewSyscallError("eventfd", err)
}

func (s *source[E]) close() {
	if s.taken {
		_ = s.f.violate(Unacknowledged, "it was left at Close")
	}
	s.closed = true
	_ = unix.Close(s.fd)
}

func (s *source[E]) push(event E, about *subject) {
	if s.closed {
		return
	}
	s.waiting.push(notice[E]{event, about})
	s.count = [8]byte{3: 1} // small but not zero in either byte order
	_, _ = unix.Write(s.fd, s.count[:])
}

func (s *source[E]) FD() int { return s.fd }

func (s *source[E]) Next() (E, bool) {
	s.f.mu.Lock()
	defer s.f.mu.Unlock()
	n, ok := s.next()
	return n.event, ok
}

func (s *source[E]) next() (none notice[E], ok bool) {
	if s.closed {
		_ = s.f.violate(UseAfterDestroy, "Next")
		return none, false
	}
	if s.taken {
		_ = s.f.violate(Unacknowledged, "Next came before Ack")
		s.ack()
	}
	for s.waiting.size > 0 {
		n := s.waiting.pop()
		if n.about != nil {
			if n.about.gone {
				continue
			}
			n.about.unacked++
		}
		s.taken, s.last = true, n
		return n, true
	}
	_, _ = unix.Read(s.fd, s.count[:])
	return none, false
}

func (s *source[E]) Ack() {
	s.f.mu.Lock()
	defer s.f.mu.Unlock()
	switch {
	case s.closed:
		_ = s.f.violate(UseAfterDestroy, "Ack")
	case !s.taken:
		_ = s.f.violate(Misuse, "Ack without an event")
	default:
		s.ack()
	}
}

func (s *source[E]) ack() {
	if s.taken = false; s.last.about != nil {
		s.last.about.unacked--
		s.f.changed.Broadcast()
	}
}
