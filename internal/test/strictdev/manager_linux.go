package strictdev

import "github.com/l5net/l5/internal/rdma"

// manager implements rdma.Manager.
type manager struct {
	source[rdma.Event]
	subject
	ids       map[*subject]*id
	domains   int
	unmanaged bool
}

// Open implements rdma.Provider.
func (f *Fabric) Open() (rdma.Manager, error) { return f.open(Open) }

// OpenUnmanaged implements rdma.Provider.
func (f *Fabric) OpenUnmanaged() (rdma.Manager, error) { return f.open(OpenUnmanaged) }

func (f *Fabric) open(v Verb) (rdma.Manager, error) {
	f.lockFor(v)
	defer f.mu.Unlock()
	if err := f.call(v); err != nil {
		return nil, err
	}
	if err := f.whyUnmanaged(); err != nil && v == Open {
		return nil, err
	}
	m := &manager{ids: map[*subject]*id{}, unmanaged: v == OpenUnmanaged}
	if err := m.open(f); err != nil {
		return nil, err
	}
	f.managers[m] = true
	return m, nil
}

func (m *manager) NewID(tag rdma.Tag) (rdma.ID, error) {
	m.f.lockFor(NewID)
	defer m.f.mu.Unlock()
	if err := m.alive(m.f, "NewID"); err != nil {
		return nil, err
	}
	if tag == 0 {
		return nil, m.f.violate(Misuse, "an id's tag is 0")
	}
	if err := m.f.call(NewID); err != nil {
		return nil, err
	}
	return m.newID(tag), nil
}

func (m *manager) newID(tag rdma.Tag) *id {
	i := &id{f: m.f, manager: m, tag: tag}
	m.ids[&i.subject], m.f.ids[i] = i, true
	return i
}

// Next does what librdmacm does while it fetches an event.
func (m *manager) Next() (rdma.Event, bool) {
	m.f.mu.Lock()
	defer m.f.mu.Unlock()
	n, ok := m.next()
	if !ok {
		return rdma.Event{}, false
	}
	i := m.ids[n.about]
	n.event.Tag = i.tag
	if request, ok := n.event.Request.(*id); ok {
		request.tag, request.listener = i.tag, nil
	}
	if n.event.Kind == rdma.Established && i.dialer {
		i.confirm()
	}
	return n.event, true
}

func (m *manager) Close() {
	m.f.mu.Lock()
	defer m.f.mu.Unlock()
	if m.alive(m.f, "Manager.Close") != nil {
		return
	}
	if len(m.ids) > 0 || m.domains > 0 {
		_ = m.f.violate(WrongOrder, "a manager went before its ids and domains")
	}
	m.gone = true
	m.close()
	delete(m.f.managers, m)
	m.f.changed.Broadcast()
}
