package rdmaconn

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	"github.com/l5net/l5/internal/handshake"
	"github.com/l5net/l5/internal/rdma"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/sys/netlink"
	"github.com/l5net/l5/internal/wire"
)

var errIWARP = reason.ErrNoPath.With("iWARP cannot knock, since its ports are TCP's: declare the peer in L5NET_PEERS")

func (d driver) Usable() error {
	_, err := d.managedPorts()
	return err
}

func (d driver) Reaches(target netip.Addr) error {
	ports, err := d.managedPorts()
	if err != nil {
		return err
	}
	// A subnet of a device's own needs no routing; other networks' operators
	// should not get our requests.
	i := slices.IndexFunc(ports, func(p rdma.Port) bool { return p.Address.Contains(target) })
	if i < 0 && target.IsPrivate() {
		route, err := netlink.RouteTo(target)
		if err != nil {
			return reason.ErrNoPath.Because(err)
		}
		i = slices.IndexFunc(ports, func(p rdma.Port) bool { return p.Interface == route.Interface })
	}
	switch {
	case i < 0:
		return reason.ErrNoPath.With(fmt.Sprintf("%v is neither on a device's subnet, nor private and routed through one", target))
	case ports[i].IWARP:
		return errIWARP
	}
	return nil
}

func (d driver) Knock(ctx context.Context, target netip.AddrPort) (handshake.Remote, error) {
	a, err := d.request(ctx, route{target: wire.Endpoint{Address: target}}, wire.Secret{})
	if err != nil {
		return nil, err
	}
	return newChannel(a), nil
}
