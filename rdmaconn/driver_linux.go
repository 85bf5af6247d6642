package rdmaconn

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/rdma"
	"github.com/l5net/l5/internal/wire"
)

// Driver returns the transport's entry in package negotiate's table. It is also
// a link.Knocker.
func Driver() link.Driver { return driver{} }

type driver struct{}

func (driver) Offer(s link.Session) (link.Terms, link.Pending, error) {
	if k, ok := s.Side.(*side); ok {
		k.c.vouchFor(s.TCP)
		return link.Terms{FD: -1}, &pending{c: k.c, tcp: s.TCP, knock: k}, nil
	}
	o, rendezvous, err := newOffering(s)
	if err != nil {
		return link.Terms{}, nil, err
	}
	return link.Terms{Params: rendezvous.Append(nil), FD: -1}, o, nil
}

func (driver) Join(ctx context.Context, s link.Session, t link.Terms) (link.Pending, error) {
	p := &pending{tcp: s.TCP, other: s.Side}
	var err error
	if k, ok := s.Side.(*side); ok && !k.Relays() {
		p.c, p.knock, p.other = k.c, k, nil
	} else if p.c, err = meet(ctx, s, t.Params); err != nil {
		return nil, err
	}
	p.c.vouchFor(s.TCP)
	if err := p.c.probe(ctx); err != nil {
		p.Abort()
		return nil, err
	}
	return p, nil
}

// meet connects to the best endpoint of a rendezvous.
func meet(ctx context.Context, s link.Session, params []byte) (*conn, error) {
	rendezvous, err := wire.ParseRendezvous(params)
	if err != nil {
		return nil, link.ErrHandshake.Because(err)
	}
	p, ports, err := hostPorts()
	if err != nil {
		return nil, err
	}
	target, err := choose(rendezvous.Endpoints, ports, s)
	if err != nil {
		return nil, err
	}
	c, err := request(ctx, p, target, rendezvous.Secret)
	if err != nil {
		return nil, err
	}
	// An iWARP acceptor can lose a message that comes before it is ready.
	if err = c.established(ctx); err == nil {
		err = s.Sync()
	} else if errors.Is(err, errRejected) { // the peer is not plain: it made the offer
		err = link.ErrNoPath.With(fmt.Sprintf("%v rejected the connection that was offered there", target.Address))
	}
	if err != nil {
		c.destroy()
		return nil, err
	}
	return c, nil
}

// choose prefers the TCP peer's own address, then one on a subnet of ours. A
// peer cannot send us anywhere else.
func choose(endpoints []wire.Endpoint, ports []rdma.Port, s link.Session) (wire.Endpoint, error) {
	i := slices.IndexFunc(endpoints, func(e wire.Endpoint) bool { return e.Address.Addr() == s.Remote.Addr() })
	if i < 0 {
		i = slices.IndexFunc(endpoints, func(e wire.Endpoint) bool { return onSubnet(ports, e.Address.Addr()) })
	}
	if i < 0 {
		return wire.Endpoint{}, link.ErrNoPath.With(fmt.Sprintf("no device of ours shares a subnet with %v", endpoints))
	}
	return endpoints[i], nil
}

// pending is a link whose queue pair is connected.
type pending struct {
	c     *conn
	tcp   net.Conn
	knock *side        // if c came as a knock, whose owner closes it
	other link.Channel // a side channel that the link has no use for
}

func (p *pending) Commit() link.Link {
	if p.other != nil {
		p.other.Close()
	}
	return p.c.commit(p.tcp)
}

func (p *pending) Abort() {
	if p.knock == nil {
		p.c.destroy()
	}
}
