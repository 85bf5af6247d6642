package rdmaconn

import (
	"sync"
	"sync/atomic"

	"github.com/l5net/l5/internal/rdma"
	"github.com/l5net/l5/internal/sys/sock"
)

// A manager is what a provider's ids share: the event channel, a domain for each
// device, and the goroutines that wait on those. It lives while any id does.
type manager struct {
	rdma.Manager
	provider rdma.Provider
	events   *sock.Loop
	hangUps  *sock.HangUps

	handlers sync.Map // of rdma.Tag to handler
	lastTag  atomic.Uint32
	users    int // guarded by managers

	mu      sync.Mutex
	domains map[string]*domain
}

var managers = struct {
	sync.Mutex
	of map[rdma.Provider]*manager
}{of: map[rdma.Provider]*manager{}}

// newID makes an id whose events go to h. destroyID undoes it.
func (d driver) newID(p rdma.Provider, h handler) (m *manager, tag rdma.Tag, id rdma.ID, err error) {
	if m, err = acquireManager(p); err != nil {
		return nil, 0, nil, err
	}
	tag = m.register(h)
	if id, err = m.NewID(tag); err == nil && d.TOS != 0 {
		err = id.SetTOS(d.TOS)
	}
	if err != nil {
		m.destroyID(id, tag)
		return nil, 0, nil, err
	}
	return m, tag, id, nil
}

func (m *manager) destroyID(id rdma.ID, tag rdma.Tag) {
	if id != nil {
		id.Destroy()
	}
	m.handlers.Delete(tag)
	m.release()
}

// register gives h a tag, until that is deleted from m.handlers.
func (m *manager) register(h handler) rdma.Tag {
	for {
		if tag := rdma.Tag(m.lastTag.Add(1)); tag != 0 {
			if _, taken := m.handlers.LoadOrStore(tag, h); !taken {
				return tag
			}
		}
	}
}

func acquireManager(p rdma.Provider) (*manager, error) {
	managers.Lock()
	defer managers.Unlock()
	if m := managers.of[p]; m != nil {
		m.users++
		return m, nil
	}
	opened, err := p.Open()
	if err != nil {
		return nil, err
	}
	m := &manager{Manager: opened, provider: p, users: 1, domains: map[string]*domain{}}
	if m.hangUps, err = sock.NewHangUps(m.hungUp); err != nil {
		m.Close()
		return nil, err
	}
	if m.events, err = sock.NewLoop(m.FD(), m.drainEvents); err != nil {
		m.hangUps.Close()
		m.Close()
		return nil, err
	}
	managers.of[p] = m
	return m, nil
}

// retain adds a user, unless m is closing.
func (m *manager) retain() bool {
	managers.Lock()
	defer managers.Unlock()
	if m.users > 0 {
		m.users++
	}
	return m.users > 0
}

func (m *manager) release() {
	managers.Lock()
	defer managers.Unlock()
	if m.users--; m.users == 0 {
		delete(managers.of, m.provider)
		go m.close() // the caller may be one of the goroutines that it waits for
	}
}

func (m *manager) close() {
	m.events.Stop()
	m.hangUps.Close()
	for _, d := range m.domains {
		d.close()
	}
	m.Close()
}

// A domain is a device's rdma.Domain, and the goroutines that wait on it.
type domain struct {
	rdma.Domain
	manager *manager
	device  string
	loops   []*sock.Loop

	mu     sync.Mutex
	shared []*sharedQueue
}

// domain returns the domain of id's device.
func (m *manager) domain(id rdma.ID) (*domain, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	name := id.Device().Name
	if d := m.domains[name]; d != nil {
		return d, nil
	}
	opened, err := id.OpenDomain()
	if err != nil {
		return nil, err
	}
	d := &domain{Domain: opened, manager: m, device: name}
	completions, async := d.Completions(), d.Async()
	if err = d.serve(completions.FD(), func() { m.drainCompletions(completions) }); err == nil {
		err = d.serve(async.FD(), func() { m.drainAsync(d, async) })
	}
	if err != nil {
		d.close()
		return nil, err
	}
	m.domains[name] = d
	return d, nil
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
