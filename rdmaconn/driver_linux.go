package rdmaconn

import (
	"context"
	"errors"
	"net"
	"slices"

	"github.com/l5net/l5/internal/handshake"
	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/rdma"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/wire"
)

// Driver is not for programs. It is the transport's line in package negotiate's table.
func Driver(o link.Options) link.Driver { return handshake.Driver(driver{o.RDMA}) }

// driver is a discover.Knocker and a handshake.Checker too.
type driver struct{ rdma.Options }

func (driver) Traits() link.Traits { return link.Traits{Transport: link.RDMA} }

var errNoFurtherPort = reason.ErrNoPath.With("the listener has no further port")

// Offer offers one port at a time: first each that rdma_cm can use, and then, to
// a peer that did not knock through rdma_cm, each that has to be wired by hand.
func (d driver) Offer(s handshake.Session) (handshake.Terms, handshake.Pending, error) {
	all, err := d.ports()
	if err != nil {
		return handshake.Terms{}, nil, err
	}
	knock, _ := s.Side.(*side)
	managed := inTurn(slices.DeleteFunc(slices.Clone(all), isUnmanaged), s.Turn)
	terms, n := handshake.Terms{FD: -1, More: true}, len(s.Refusals)
	var p handshake.Pending
	if n >= len(managed) {
		asked := slices.ContainsFunc(s.Refusals, func(err error) bool { return errors.Is(err, reason.ErrUnsupported) })
		byHand := inTurn(slices.DeleteFunc(all, func(p rdma.Port) bool { return p.IWARP || !asked && !isUnmanaged(p) }), s.Turn)
		if n -= len(managed); knock != nil || n >= len(byHand) {
			return handshake.Terms{}, nil, errNoFurtherPort
		}
		terms.Params, p, err = d.offerByHand(s, byHand[n], n+1 < len(byHand))
	} else if knock != nil && knock.isOn(managed[n][0]) {
		knock.c.vouchFor(s.TCP)
		p = &pending{c: knock.c, tcp: s.TCP, knock: knock}
	} else if terms.Params, p, err = d.offerPort(s, managed[n], n+1 < len(managed)); err != nil && n+1 < len(managed) {
		err = reason.ErrNoPath.Because(err)
	}
	return terms, p, err
}

func (d driver) Join(ctx context.Context, s handshake.Session, t handshake.Terms) (handshake.Pending, error) {
	p := &pending{tcp: s.TCP, other: s.Side}
	var err error
	if k, ok := s.Side.(*side); ok && len(t.Params) == 0 {
		p.c, p.knock, p.other = k.c, k, nil
		err = p.c.prove(ctx, s.TCP)
	} else if wire.IsWiring(t.Params) {
		p.c, err = d.joinByHand(ctx, s, t.Params)
	} else {
		p.c, err = d.meet(ctx, s, t.Params)
	}
	if err != nil {
		return nil, err
	}
	return p, nil
}

// prove is the dialer's last step before it commits.
func (c *conn) prove(ctx context.Context, tcp net.Conn) error {
	c.vouchFor(tcp)
	return c.probe(ctx)
}

// pending is a link whose queue pair is connected.
type pending struct {
	c     *conn
	tcp   net.Conn
	knock *side             // if c came as a knock, whose owner closes it
	other handshake.Channel // a side channel that the link has no use for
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
