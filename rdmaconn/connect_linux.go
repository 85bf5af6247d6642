package rdmaconn

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"
	"time"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/rdma"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/wire"
)

// resolveTimeout is the kernel's bound on a lookup. The caller's context is ours.
const resolveTimeout = 2 * time.Second

const portTries = 16

var errRejected = reason.ErrPlainPeer.With("its host has RDMA, but no l5net listener on that port")

// request starts to connect to target. Once it returns, the request is on its
// way, and established waits for the answer.
// source picks the port, if it is valid.
func (d driver) request(ctx context.Context, source netip.Addr, target wire.Endpoint, secret wire.Secret) (*conn, error) {
	if !target.IWARP {
		return d.startConnect(ctx, source, target, secret)
	}
	// siw's connect blocks until its own TCP connection stands, which takes
	// minutes where a firewall drops it.
	type result struct {
		c   *conn
		err error
	}
	started := make(chan result)
	go func() {
		// rdma_cm picks our port without asking TCP, whose ports iWARP shares.
		c, err := d.startConnect(ctx, source, target, secret)
		for try := 1; try < portTries && errors.Is(err, syscall.EADDRINUSE) && ctx.Err() == nil; try++ {
			c, err = d.startConnect(ctx, source, target, secret)
		}
		select {
		case started <- result{c, err}:
		case <-ctx.Done():
			if err == nil {
				c.destroy()
			}
		}
	}()
	select {
	case r := <-started:
		return r.c, r.err
	case <-ctx.Done():
		return nil, reason.ErrNoPath.Because(fmt.Errorf("connecting to %v: %w", target.Address, ctx.Err()))
	}
}

func (d driver) startConnect(ctx context.Context, source netip.Addr, target wire.Endpoint, secret wire.Secret) (*conn, error) {
	return d.newConn(provider(), true, func(c *conn) error {
		if err := d.resolve(ctx, c, source, target); err != nil {
			return err
		}
		if err := c.build(); err != nil {
			return err
		}
		return c.id.Connect(c.greeting(secret))
	})
}

// newConn makes a conn with an id of its own, and runs start under its lock.
func (d driver) newConn(p rdma.Provider, dialer bool, start func(*conn) error) (c *conn, err error) {
	c = &conn{dialer: dialer}
	c.mu.Lock()
	if c.stack, c.tag, c.id, err = newID(p, c); err == nil {
		err = d.mark(c.id)
	}
	if err == nil {
		err = start(c)
	}
	c.mu.Unlock()
	if err != nil {
		c.destroy()
		return nil, err
	}
	return c, nil
}

// mark gives id the type of service, if one is set.
func (d driver) mark(id rdma.ID) error {
	if d.TOS == 0 {
		return nil
	}
	return id.SetTOS(d.TOS)
}

func (d driver) resolve(ctx context.Context, c *conn, source netip.Addr, target wire.Endpoint) error {
	err := c.id.ResolveAddress(source, target.Address, resolveTimeout)
	if err == nil {
		err = c.reach(ctx, rdma.AddressResolved)
	}
	// An iWARP request is a TCP connection. It must never go to a port that
	// was not opened for it.
	if err == nil && c.id.Device().IWARP != target.IWARP {
		err = errors.New("one end has iWARP and the other does not")
	}
	if err == nil && !d.allows(c.id.Device().Name, c.id.Device().Port) {
		err = fmt.Errorf("the route leads through %s, which the settings leave out", c.id.Device().Name)
	}
	if err == nil {
		err = c.id.ResolveRoute(resolveTimeout)
	}
	if err == nil {
		err = c.reach(ctx, rdma.RouteResolved)
	}
	if err != nil {
		return reason.ErrNoPath.Because(fmt.Errorf("resolving %v: %w", target.Address.Addr(), err))
	}
	return nil
}

func (c *conn) reach(ctx context.Context, stage rdma.EventKind) error {
	return c.await(ctx, func() bool { return c.stage >= stage })
}

// established waits until the connection stands.
func (c *conn) established(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.reach(ctx, rdma.Established); err != nil {
		return reason.ErrNoPath.IfUnexplained(fmt.Errorf("connecting: %w", err))
	}
	return nil
}

// accept answers a request that c has taken over. built runs before the dialer
// can learn the answer, and may have c closed.
func (c *conn) accept(g wire.Greeting, built func()) error {
	c.mu.Lock()
	c.greet(g)
	err := c.build()
	c.mu.Unlock()
	if err == nil {
		built()
		c.mu.Lock()
		if err = c.end.down; err == nil {
			err = c.id.Accept(c.greeting(wire.Secret{}))
		}
		c.mu.Unlock()
	}
	if err != nil {
		c.reject(err)
	}
	return err
}

// reject turns a request down, and destroys c.
func (c *conn) reject(why error) {
	kind, detail := reason.Explain(why)
	c.mu.Lock()
	if c.id != nil {
		_ = c.id.Reject(wire.Reason{Kind: byte(kind), Detail: detail}.RejectData()) // destroying rejects too
	}
	c.mu.Unlock()
	c.destroy()
}

// happened implements handler.
func (c *conn) happened(e rdma.Event) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch e.Kind {
	case rdma.Rejected:
		if excuse, err := wire.ParseRejectData(e.Data); err == nil {
			c.fall(reason.Kind(excuse.Kind).AtPeer(excuse.Detail))
		} else {
			c.fall(errRejected)
		}
	case rdma.Disconnected:
		c.fall(errors.New("the peer disconnected"))
	case rdma.Failed:
		c.fall(e.Err)
	case rdma.Established:
		if c.dialer {
			g, err := parseGreeting(e.Data)
			if err != nil {
				c.fall(err)
				break
			}
			c.greet(g)
			c.relays = g.Relays
		}
		fallthrough
	default:
		c.stage = max(c.stage, e.Kind)
	}
	c.announce()
}

// probe sends a full-size packet each way. A path with the wrong MTU connects,
// and then drops those.
func (c *conn) probe(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tx.probe = max(c.tx.probe, due)
	c.maintain()
	if err := c.await(ctx, func() bool { return c.rx.probed }); err != nil {
		return reason.ErrNoPath.Because(fmt.Errorf("full-size packets do not get through, as with unequal MTUs: %w", err))
	}
	return nil
}

// vouchFor lets c tell the peer that a stream is whole, if a doubt about that
// could be signalled on tcp.
func (c *conn) vouchFor(tcp net.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, c.tx.vouch = tcp.(lingerer)
}

// commit makes c the link of the TCP connection tcp.
func (c *conn) commit(tcp net.Conn) link.Link {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.end.tcp = tcp
	c.stack.watch(tcp, c.tag)
	c.awaitVerdict()
	return c
}

func (c *conn) peer() netip.Addr {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.id == nil {
		return netip.Addr{}
	}
	return c.id.Remote().Addr().Unmap().WithZone("")
}
