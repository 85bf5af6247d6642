package rdmaconn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/l5net/l5/internal/handshake"
	"github.com/l5net/l5/internal/rdma"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/wire"
)

// Without rdma_cm, the offer describes the listener's queue pair and the
// dialer's sync its own. From the probe on, the link is like any other.

// unmanaged is a provider whose ids are wired by hand. It has a stack of its own.
type unmanaged struct{ rdma.Provider }

func (u unmanaged) Open() (rdma.Manager, error) { return u.OpenUnmanaged() }

// attach makes a queue pair on port, and describes it.
func (d driver) attach(port rdma.Port, dialer bool) (c *conn, own wire.Wiring, err error) {
	c, err = d.newConn(unmanaged{provider()}, dialer, func(c *conn) error {
		if err := c.id.Attach(port); err != nil {
			return err
		}
		if err := c.build(); err != nil {
			return err
		}
		own = wire.Wiring{Pair: wire.Pair(c.id.Pair()), Greeting: c.greeting(wire.Secret{}), Address: port.Address.Addr()}
		return nil
	})
	return c, own, err
}

func (c *conn) wire(peer wire.Wiring) error {
	g, err := parseGreeting(peer.Greeting)
	if err != nil {
		return reason.ErrHandshake.Because(err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.end.down != nil {
		return reason.ErrNoPath.Because(c.end.down)
	}
	if err := c.id.Wire(rdma.Pair(peer.Pair)); err != nil {
		return reason.ErrNoPath.Because(err)
	}
	c.greet(g)
	c.stage, c.tx.unproven = rdma.Established, !c.dialer
	return nil
}

// wiring implements handshake.Pending and handshake.Syncer.
type wiring struct {
	pending
	session handshake.Session
	port    rdma.Port
}

// mayReach reports whether port may be wired to peer. A RoCE packet goes to the
// address in its GID, and a peer cannot send us anywhere but to a neighbour or itself.
func mayReach(port rdma.Port, peer wire.Wiring, s handshake.Session) bool {
	routed := peer.Address == s.Remote.Addr() && port.Address.Addr() == s.Local.Addr()
	return !port.IWARP && (peer.Pair.LID != 0 || peer.Address.As16() == peer.Pair.GID && (port.Address.Contains(peer.Address) || routed))
}

func (d driver) offerByHand(s handshake.Session, addresses []rdma.Port, more bool) ([]byte, handshake.Pending, error) {
	port := preferring(addresses, s)[0]
	c, own, err := d.attach(port, false)
	if err != nil {
		return nil, nil, err
	}
	c.vouchFor(s.TCP)
	own.More = more
	return own.Append(nil), &wiring{pending{c: c, tcp: s.TCP, other: s.Side}, s, port}, nil
}

func (w *wiring) Sync(_ context.Context, params []byte) error {
	peer, err := wire.ParseWiring(params)
	if err != nil {
		return err
	}
	if !mayReach(w.port, peer, w.session) {
		return reason.ErrNoPath.With(fmt.Sprintf("no device of ours shares a subnet with %v", peer.Address))
	}
	return w.c.wire(peer)
}

var errOtherFabric = errors.New("one port is InfiniBand and the other is not")

func (d driver) joinByHand(ctx context.Context, s handshake.Session, params []byte) (*conn, error) {
	peer, err := wire.ParseWiring(params)
	if err != nil {
		return nil, reason.ErrHandshake.Because(err)
	}
	ports, err := d.ports()
	if err != nil {
		return nil, err
	}
	ports = slices.DeleteFunc(ports, func(p rdma.Port) bool { return !mayReach(p, peer, s) })
	ctx, cancel := share(ctx, !peer.More)
	defer cancel()
	var failed error
	for _, port := range inTurn(ports, dialTurn.Add(1)) {
		c, own, err := d.attach(port[0], true)
		if err != nil {
			return nil, err
		}
		if (own.Pair.LID == 0) != (peer.Pair.LID == 0) {
			err = errOtherFabric
		} else if err = c.wire(peer); err == nil {
			if err = s.Sync(own.Append(nil)); err == nil {
				err = c.prove(ctx, s.TCP)
			}
			if err != nil { // the listener's queue pair is wired only once
				c.destroy()
				return nil, err
			}
			return c, nil
		}
		c.destroy()
		failed = cmp.Or(failed, err)
	}
	return nil, reason.ErrNoPath.IfUnexplained(cmp.Or(failed, fmt.Errorf("no device of ours shares a subnet with %v", peer.Address)))
}
