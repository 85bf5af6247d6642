package strictdev

import (
	"errors"
	"net/netip"
	"slices"
	"syscall"
	"time"

	"github.com/l5net/l5/internal/rdma"
)

type state uint8

const (
	idle state = iota
	listening
	addressed
	routed
	connecting // a dialer that has no answer
	requested  // an acceptor that has not answered
	accepted   // an acceptor whose dialer has not seen the answer
	connected
	attached // an unmanaged id that is not wired
	ended
)

// id implements rdma.ID.
type id struct {
	subject
	f       *Fabric
	manager *manager
	tag     rdma.Tag
	state   state

	device        rdma.Device
	port          netip.Addr // the entry of Options.Addresses that it is on
	removed       bool       // its device has been absent
	tos           int        // its place in Fabric.tos, from 1
	wiredTo       rdma.Pair
	local, remote netip.AddrPort
	queue         *queue

	dialer   bool
	joined   bool   // its queue has been able to send
	greeting []byte // a dialer's private data
	peer     *id
	listener *id // which owns a request until its event is read
}

// begin starts a verb that is in order only if allowed.
func (i *id) begin(v Verb, allowed bool) error {
	if err := i.alive(i.f, v.String()); err != nil {
		return err
	}
	if !allowed {
		return i.f.violate(Misuse, v.String()+" out of turn")
	}
	if err := i.f.call(v); err != nil || !i.removed {
		return err
	}
	return syscall.ENODEV
}

func (i *id) tell(e rdma.Event) {
	if !i.manager.unmanaged {
		i.manager.push(e, &i.subject)
	}
}

func (i *id) putOn(port netip.Addr) { i.port, i.device = port, i.f.deviceAt(port) }

func (i *id) SetTOS(tos uint8) error {
	f := i.f
	f.lockFor(SetTOS)
	defer f.mu.Unlock()
	if err := i.begin(SetTOS, i.state == idle || i.state == addressed || i.state == attached); err != nil {
		return err
	}
	if i.tos == 0 {
		f.tos = append(f.tos, 0)
		i.tos = len(f.tos)
	}
	f.tos[i.tos-1] = tos
	return nil
}

func (i *id) SetTag(tag rdma.Tag) {
	i.f.mu.Lock()
	defer i.f.mu.Unlock()
	if m := i.manager; i.alive(i.f, "SetTag") == nil && (tag == 0 || !m.taken || m.last.event.Request != rdma.ID(i)) {
		_ = i.f.violate(Misuse, "SetTag needs a tag, and a request that is not yet acknowledged")
	}
	i.tag = tag
}

func (i *id) Listen(a netip.AddrPort) (uint16, error) {
	f := i.f
	f.lockFor(Listen)
	defer f.mu.Unlock()
	if err := i.begin(Listen, i.state == idle && !i.manager.unmanaged && !a.Addr().IsUnspecified()); err != nil {
		return 0, err
	}
	if f.faults.absent[a.Addr()] || !slices.ContainsFunc(f.options.Addresses, func(p netip.Prefix) bool { return p.Addr() == a.Addr() }) {
		return 0, syscall.EADDRNOTAVAIL
	}
	if a.Port() == 0 {
		a = f.freePort(a.Addr())
	}
	if f.listeners[a] != nil {
		return 0, syscall.EADDRINUSE
	}
	f.listeners[a] = i
	i.state, i.local = listening, a
	i.putOn(a.Addr())
	return a.Port(), nil
}

func (f *Fabric) freePort(a netip.Addr) netip.AddrPort {
	for {
		f.lastPort++
		if at := netip.AddrPortFrom(a, f.lastPort); f.lastPort != 0 && f.listeners[at] == nil {
			return at
		}
	}
}

// ResolveAddress goes out through source, or else the first active port, if
// that is on the target's subnet.
func (i *id) ResolveAddress(source netip.Addr, target netip.AddrPort, _ time.Duration) error {
	f := i.f
	f.lockFor(ResolveAddress)
	defer f.mu.Unlock()
	if err := i.begin(ResolveAddress, i.state == idle && !i.manager.unmanaged); err != nil {
		return err
	}
	n := slices.IndexFunc(f.options.Addresses, func(p netip.Prefix) bool {
		return p.Contains(target.Addr()) && f.up(p.Addr()) && (!source.IsValid() || source == p.Addr())
	})
	if n < 0 {
		i.tell(rdma.Event{Kind: rdma.Failed, Err: errors.New("no device leads to that address")})
		return nil
	}
	from := f.options.Addresses[n].Addr()
	i.state, i.local, i.remote = addressed, f.freePort(from), target
	i.putOn(from)
	i.tell(rdma.Event{Kind: rdma.AddressResolved})
	return nil
}

func (i *id) ResolveRoute(time.Duration) error {
	i.f.lockFor(ResolveRoute)
	defer i.f.mu.Unlock()
	if err := i.begin(ResolveRoute, i.state == addressed); err != nil {
		return err
	}
	if !i.online() {
		i.tell(rdma.Event{Kind: rdma.Failed, Err: ErrPortDown})
		return nil
	}
	i.state = routed
	i.tell(rdma.Event{Kind: rdma.RouteResolved})
	return nil
}

func (i *id) Device() rdma.Device {
	i.f.mu.Lock()
	defer i.f.mu.Unlock()
	_ = i.alive(i.f, "Device")
	return i.device
}

func (i *id) Local() netip.AddrPort {
	i.f.mu.Lock()
	defer i.f.mu.Unlock()
	_ = i.alive(i.f, "Local")
	return i.local
}

func (i *id) Remote() netip.AddrPort {
	i.f.mu.Lock()
	defer i.f.mu.Unlock()
	_ = i.alive(i.f, "Remote")
	return i.remote
}

func (i *id) Destroy() {
	i.f.mu.Lock()
	defer i.f.mu.Unlock()
	if i.alive(i.f, "ID.Destroy") != nil {
		return
	}
	if i.queue != nil {
		_ = i.f.violate(WrongOrder, "an id went before its queue")
	}
	i.destroy()
}

// freeAddress leaves alone a listener that has taken the address since.
func (i *id) freeAddress() {
	if i.f.listeners[i.local] == i {
		delete(i.f.listeners, i.local)
	}
}

func (i *id) destroy() {
	f := i.f
	if i.state == listening {
		i.freeAddress()
		for request := range f.ids {
			if request.listener == i {
				request.destroy() // its event is unread, so this does not wait
			}
		}
	}
	i.hangUp(nil)
	i.retire(f, "an id")
	delete(i.manager.ids, &i.subject)
	delete(f.ids, i)
	f.changed.Broadcast()
}
