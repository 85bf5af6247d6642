package rdmaconn

import (
	"net"
	"sync"
	"syscall"

	"github.com/l5net/l5/internal/rdma"
	"github.com/l5net/l5/internal/sys/sock"
)

// A stack is what a provider's ids share: the event channel, a domain for each
// device, and the goroutines that wait on those. It lives while any id does.
type stack struct {
	provider rdma.Provider
	manager  rdma.Manager
	events   *sock.Loop
	hangUps  *sock.HangUps

	handlers sync.Map // of rdma.Tag to handler

	// These are guarded by stacks.
	ids     int
	lastTag rdma.Tag

	mu      sync.Mutex
	domains map[string]*domain
}

// A handler takes one id's events, on the stack's goroutine.
type handler interface{ happened(e rdma.Event) }

var stacks = struct {
	sync.Mutex
	of map[rdma.Provider]*stack
}{of: map[rdma.Provider]*stack{}}

// newID makes an id whose events go to h. Call leave after destroying it.
func newID(p rdma.Provider, h handler) (s *stack, tag rdma.Tag, id rdma.ID, err error) {
	stacks.Lock()
	if s = stacks.of[p]; s == nil {
		if s, err = openStack(p); err != nil {
			stacks.Unlock()
			return nil, 0, nil, err
		}
		stacks.of[p] = s
	}
	tag = s.enter(h)
	stacks.Unlock()
	if id, err = s.manager.NewID(tag); err != nil {
		s.leave(tag)
		return nil, 0, nil, err
	}
	return s, tag, id, nil
}

// enter gives h a tag. The caller holds stacks.
func (s *stack) enter(h handler) rdma.Tag {
	s.ids++
	for {
		if s.lastTag++; s.lastTag == 0 {
			continue
		}
		if _, taken := s.handlers.LoadOrStore(s.lastTag, h); !taken {
			return s.lastTag
		}
	}
}

func (s *stack) leave(tag rdma.Tag) {
	stacks.Lock()
	defer stacks.Unlock()
	s.handlers.Delete(tag)
	if s.ids--; s.ids == 0 {
		delete(stacks.of, s.provider)
		go s.close() // the caller may be one of the goroutines that it waits for
	}
}

func openStack(p rdma.Provider) (s *stack, err error) {
	s = &stack{provider: p, domains: map[string]*domain{}}
	if s.manager, err = p.Open(); err != nil {
		return nil, err
	}
	if s.hangUps, err = sock.NewHangUps(s.hungUp); err == nil {
		s.events, err = sock.NewLoop(s.manager.FD(), s.drainEvents)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *stack) close() {
	if s.events != nil {
		s.events.Stop()
	}
	if s.hangUps != nil {
		s.hangUps.Close()
	}
	for _, d := range s.domains {
		d.close()
	}
	s.manager.Close()
}

// A domain is a device's rdma.Domain, and the goroutines that wait on it.
type domain struct {
	rdma.Domain
	device string
	loops  []*sock.Loop

	mu   sync.Mutex
	hubs []*hub
}

func (d *domain) serve(fd int, drain func()) error {
	l, err := sock.NewLoop(fd, drain)
	if err == nil {
		d.loops = append(d.loops, l)
	}
	return err
}

func (d *domain) close() {
	for _, l := range d.loops {
		l.Stop()
	}
	d.Close()
}

// domain returns the domain of id's device.
func (s *stack) domain(id rdma.ID) (*domain, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	name := id.Device().Name
	if d := s.domains[name]; d != nil {
		return d, nil
	}
	opened, err := id.OpenDomain()
	if err != nil {
		return nil, err
	}
	d := &domain{Domain: opened, device: name}
	completions, async := d.Completions(), d.Async()
	if err = d.serve(completions.FD(), func() { s.drainCompletions(completions) }); err == nil {
		err = d.serve(async.FD(), func() { s.drainAsync(d, async) })
	}
	if err != nil {
		d.close()
		return nil, err
	}
	s.domains[name] = d
	return d, nil
}

// watch reports the end of tcp to the conn with tag. Without it, as for a
// wrapped connection, a peer's death shows only through rdma_cm, as a reset.
func (s *stack) watch(tcp net.Conn, tag rdma.Tag) {
	if c, ok := tcp.(syscall.Conn); ok {
		_ = s.hangUps.Watch(c, uint32(tag))
	}
}
