package peering

import (
	"net/netip"
	"slices"
	"sync"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/wire"
)

// A Key is all that decides which listener a dial reaches, and how their handshake
// would end. A listener's peerings have the zero Key.
type Key struct {
	Namespace  uint64
	User       uint32
	Target     netip.AddrPort
	Transports [link.Transports]link.Transport
	Dir        string
}

// A Set holds the peerings of one listener, or of a process's dials.
type Set struct {
	mu      sync.Mutex
	members map[Key][]*Peering // a slice is replaced, never changed

	// These are for a listener.
	doors  []string
	alone  bool
	closed bool
}

func (s *Set) add(p *Peering) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if p.end == listener {
		s.describe(p)
	}
	if s.members == nil {
		s.members = map[Key][]*Peering{}
	}
	s.members[p.Key] = append(slices.Clip(s.members[p.Key]), p)
}

func (s *Set) remove(p *Peering) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if rest := slices.DeleteFunc(slices.Clone(s.members[p.Key]), func(q *Peering) bool { return q == p }); len(rest) > 0 {
		s.members[p.Key] = rest
	} else {
		delete(s.members, p.Key)
	}
}

// Members returns the peerings with that key, oldest first. The caller must not
// change the slice.
func (s *Set) Members(key Key) []*Peering {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.members[key]
}

// describe tells p's dialer what it needs to know of the listener. A dialer does
// not knock at a peering's door, so a peering must not outlast the door's name.
func (s *Set) describe(p *Peering) {
	if s.closed || p.Door != "" && !slices.Contains(s.doors, p.Door) {
		p.header.retired.Store(1)
	}
	if p.header.alone.Store(0); s.alone {
		p.header.alone.Store(1)
	}
}

func (s *Set) change(apply func()) {
	s.mu.Lock()
	apply()
	members := s.members[Key{}]
	for _, p := range members {
		s.describe(p)
	}
	s.mu.Unlock()
	for _, p := range members {
		p.mu.Lock()
		if !p.closed && p.isRetired() {
			p.markRetired()
			p.settleDown()
		}
		p.mu.Unlock()
	}
}

// SetDoor gives the names at which the listener takes knocks now.
func (s *Set) SetDoor(names ...string) { s.change(func() { s.doors = names }) }

// SetAlone says whether the listener is sure to get all of its address's connections.
func (s *Set) SetAlone(alone bool) { s.change(func() { s.alone = alone }) }

// Retire says that the listener has closed. Each peering ends with its last connection.
func (s *Set) Retire() { s.change(func() { s.closed = true }) }

// each calls f for what the listener's dialers have announced, with s.mu held.
func (s *Set) each(f func(Announcement, *record)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.members[Key{}] {
		p.eachAnnouncement(f)
	}
}

// Find returns the announcements of the connection with these addresses, one from
// each peering at most. Several mean that a dialer has died, has withdrawn or lies.
func (s *Set) Find(addresses wire.Knock) (found []Announcement) {
	want := pack(addresses)
	s.each(func(a Announcement, r *record) {
		switch last := len(found) - 1; {
		case !r.names(want):
		case last < 0 || found[last].Peering != a.Peering:
			found = append(found, a)
		case found[last].Withdrawn():
			found[last] = a
		}
	})
	return found
}

// Pending reports whether an announcement waits for its answer.
func (s *Set) Pending() (pending bool) {
	s.each(func(a Announcement, _ *record) { pending = pending || !a.Withdrawn() })
	return pending
}

// DeclineAll declines each that waits, and returns their addresses.
func (s *Set) DeclineAll(why error) (addresses []wire.Knock) {
	var pending []Announcement
	s.each(func(a Announcement, r *record) {
		if !a.Withdrawn() {
			pending, addresses = append(pending, a), append(addresses, r.unpack())
		}
	})
	for _, a := range pending {
		a.Decline(why)
	}
	return addresses
}
