package rdmaconn

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"slices"
	"sync"

	"github.com/l5net/l5/internal/handshake"
	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/rdma"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/wire"
)

// An offering listens for the one dialer that knows its secret. It implements
// handshake.Pending and handshake.Syncer.
type offering struct {
	session   handshake.Session
	secret    wire.Secret
	listeners []*listening

	mu   sync.Mutex
	used bool // the secret is
	c    *conn
}

// preferring puts the TCP connection's own address first.
func preferring(addresses []rdma.Port, s handshake.Session) []rdma.Port {
	if i := slices.IndexFunc(addresses, func(p rdma.Port) bool { return p.Address.Addr() == s.Local.Addr() }); i > 0 {
		addresses[0], addresses[i] = addresses[i], addresses[0]
	}
	return addresses
}

// offerPort listens at a port's addresses.
func (d driver) offerPort(s handshake.Session, addresses []rdma.Port, more bool) ([]byte, handshake.Pending, error) {
	// A dialer that came to one of them needs no other.
	if addresses = preferring(addresses, s); addresses[0].Address.Addr() == s.Local.Addr() {
		addresses = addresses[:1]
	}
	o := &offering{session: s}
	_, _ = rand.Read(o.secret[:]) // it cannot fail
	rendezvous := wire.Rendezvous{Secret: o.secret, More: more}
	var failed error
	for _, at := range addresses[:min(len(addresses), wire.MaxEndpoints)] {
		l, err := d.listen(at, 0, o.take)
		if failed = err; err == nil {
			o.listeners, rendezvous.Endpoints = append(o.listeners, l), append(rendezvous.Endpoints, l.endpoint)
		}
	}
	if o.listeners == nil {
		return nil, nil, failed
	}
	return rendezvous.Append(nil), o, nil
}

func (o *offering) take(c *conn, g wire.Greeting) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.used || subtle.ConstantTimeCompare(g.Secret[:], o.secret[:]) != 1 {
		c.reject(reason.ErrUntrusted.With("the secret is wrong or used"))
		return
	}
	o.used = true
	c.vouchFor(o.session.TCP)
	if c.accept(g, func() {}) == nil {
		o.c = c
	}
}

// stop ends the listening, and returns the connection that came of it, or nil.
func (o *offering) stop() *conn {
	for _, l := range o.listeners {
		l.close()
	}
	o.listeners = nil
	o.mu.Lock()
	defer o.mu.Unlock()
	o.used = true
	return o.c
}

func (o *offering) Sync(ctx context.Context, _ []byte) error {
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
