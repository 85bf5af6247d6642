package rdmaconn

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/netlink"
	"github.com/l5net/l5/internal/rdma"
	"github.com/l5net/l5/internal/wire"
)

var errIWARP = link.ErrNoPath.With("iWARP cannot knock, since its ports are TCP's: declare the peer in L5NET_PEERS")

func (driver) Usable() error {
	_, _, err := hostPorts()
	return err
}

func (driver) Reaches(target netip.Addr) error {
	_, ports, err := hostPorts()
	if err != nil {
		return err
	}
	// A subnet of a device's own needs no routing; other networks' operators
	// should not get our requests.
	i := slices.IndexFunc(ports, func(p rdma.Port) bool { return p.Address.Contains(target) })
	if i < 0 && target.IsPrivate() {
		route, err := netlink.RouteTo(target)
		if err != nil {
			return link.ErrNoPath.Because(err)
		}
		i = slices.IndexFunc(ports, func(p rdma.Port) bool { return p.Interface == route.Interface })
	}
	switch {
	case i < 0:
		return link.ErrNoPath.With(fmt.Sprintf("%v is neither on a device's subnet, nor private and routed through one", target))
	case ports[i].IWARP:
		return errIWARP
	}
	return nil
}

func (driver) Knock(ctx context.Context, target netip.AddrPort) (link.Remote, error) {
	p, _, err := hostPorts()
	if err != nil {
		return nil, err
	}
	c, err := request(ctx, p, wire.Endpoint{Address: target}, wire.Secret{})
	if err != nil {
		return nil, err
	}
	return newSide(c), nil
}

func (driver) OpenDoor(serves func(netip.Addr) bool, port uint16, relays func() bool, admit func(link.Remote)) (func(), error) {
	p, ports, err := hostPorts()
	if err != nil {
		return nil, err
	}
	ports = slices.DeleteFunc(ports, func(p rdma.Port) bool { return !serves(p.Address.Addr()) })
	if len(ports) == 0 {
		return nil, link.ErrNoPath.With("the listener's address is no RDMA device's")
	}
	if ports = slices.DeleteFunc(ports, func(p rdma.Port) bool { return p.IWARP }); len(ports) == 0 {
		return nil, errIWARP
	}
	all, _, err := listenAll(p, ports, port, func(c *conn, g wire.Greeting) {
		if size, err := reserve(); err != nil {
			c.reject(err)
		} else {
			relaying := relays()
			c.mu.Lock()
			c.relays = relaying
			c.mu.Unlock()
			// The door must hold the knock before the TCP connection can come.
			// If accepting then fails, the door sees a hang-up.
			_ = c.accept(size, g, func() { admit(newSide(c)) })
		}
	})
	if err != nil {
		return nil, err
	}
	return func() { closeAll(all) }, nil
}
