package rdmaconn

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"slices"
	"sync"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/rdma"
	"github.com/l5net/l5/internal/wire"
)

// An offering listens for the one dialer that knows its secret. It implements
// link.Pending and link.Syncer.
type offering struct {
	session   link.Session
	secret    wire.Secret
	listeners []*listening

	mu    sync.Mutex
	shape shape // reserved for the link; 0 once that is used or given back
	c     *conn
}

func newOffering(s link.Session) (*offering, wire.Rendezvous, error) {
	p, ports, err := hostPorts()
	if err != nil {
		return nil, wire.Rendezvous{}, err
	}
	// A dialer takes the TCP connection's own address if it is there.
	if i := slices.IndexFunc(ports, func(p rdma.Port) bool { return p.Address.Addr() == s.Local.Addr() }); i >= 0 {
		ports = ports[i : i+1]
	}
	ports = ports[:min(len(ports), wire.MaxEndpoints)]

	o := &offering{session: s}
	_, _ = rand.Read(o.secret[:]) // it cannot fail
	if o.shape, err = reserve(); err != nil {
		return nil, wire.Rendezvous{}, err
	}
	rendezvous := wire.Rendezvous{Secret: o.secret}
	if o.listeners, rendezvous.Endpoints, err = listenAll(p, ports, 0, o.take); err != nil {
		o.Abort()
		return nil, rendezvous, err
	}
	return o, rendezvous, nil
}

func (o *offering) take(c *conn, g wire.Greeting) {
	o.mu.Lock()
	defer o.mu.Unlock()
	size := o.shape
	if size == 0 || subtle.ConstantTimeCompare(g.Secret[:], o.secret[:]) != 1 {
		c.reject(link.ErrUntrusted.With("the secret is wrong or used"))
		return
	}
	o.shape = 0
	c.vouchFor(o.session.TCP)
	if c.accept(size, g, func() {}) == nil {
		o.c = c
	}
}

// stop ends the listening, and returns the connection that came of it, or nil.
func (o *offering) stop() *conn {
	closeAll(o.listeners)
	o.listeners = nil
	o.mu.Lock()
	defer o.mu.Unlock()
	o.shape.release()
	o.shape = 0
	return o.c
}

func (o *offering) Sync(ctx context.Context) error {
	o.mu.Lock()
	c := o.c
	o.mu.Unlock()
	if c == nil {
		return errors.New("the dialer has not connected by RDMA")
	}
	return c.established(ctx)
}

func (o *offering) Commit() link.Link {
	return (&pending{c: o.stop(), tcp: o.session.TCP, other: o.session.Side}).Commit()
}

func (o *offering) Abort() {
	if c := o.stop(); c != nil {
		c.destroy()
	}
}
