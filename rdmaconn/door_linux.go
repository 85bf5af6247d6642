package rdmaconn

import (
	"net"
	"net/netip"
	"slices"
	"sync"

	"github.com/l5net/l5/internal/discover"
	"github.com/l5net/l5/internal/handshake"
	"github.com/l5net/l5/internal/rdma"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/wire"
)

// door implements discover.RemoteDoor.
type door struct {
	driver driver
	serves func(netip.Addr) bool
	port   uint16
	relays func() bool
	admit  func(handshake.Remote)

	mu        sync.Mutex
	listeners []*listener
	closed    bool
}

func (d driver) NewDoor(serves func(netip.Addr) bool, port uint16, relays func() bool, admit func(handshake.Remote)) discover.RemoteDoor {
	return &door{driver: d, serves: serves, port: port, relays: relays, admit: admit}
}

func (d *door) answer(a *attempt, g wire.Greeting) {
	a.relays = d.relays() // no other goroutine reads it before admit
	// The door must hold the knock before the TCP connection can come. If
	// accepting then fails, the door sees a hang-up.
	_ = a.accept(g, func() { d.admit(newChannel(a)) })
}

func (d *door) Refresh() error {
	ports, err := d.ports()
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return net.ErrClosed
	}
	// One whose port is only down will work again.
	d.listeners = slices.DeleteFunc(d.listeners, func(l *listener) bool {
		i := slices.IndexFunc(ports, l.isAt)
		stale := l.dead.Load() || i >= 0 && ports[i].Device != l.domain.Load().device
		if stale {
			l.close()
		}
		return stale
	})
	listens := false
	for _, at := range ports {
		if !slices.ContainsFunc(d.listeners, func(l *listener) bool { return l.isAt(at) }) {
			var l *listener
			if l, err = d.driver.listen(at, d.port, d.answer); err != nil {
				continue
			}
			d.listeners = append(d.listeners, l)
		}
		listens = true
	}
	if listens {
		return nil
	}
	return err
}

func (l *listener) isAt(p rdma.Port) bool { return l.endpoint.Address.Addr() == p.Address.Addr() }

func (d *door) ports() ([]rdma.Port, error) {
	ports, err := d.driver.managedPorts()
	if err != nil {
		return nil, err
	}
	if ports = slices.DeleteFunc(ports, func(p rdma.Port) bool { return !d.serves(p.Address.Addr()) }); len(ports) == 0 {
		return nil, reason.ErrNoPath.With("the listener's address is no RDMA device's")
	}
	if ports = slices.DeleteFunc(ports, func(p rdma.Port) bool { return p.IWARP }); len(ports) == 0 {
		return nil, errIWARP
	}
	return ports, nil
}

func (d *door) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, l := range d.listeners {
		l.close()
	}
	d.listeners, d.closed = nil, true
}
