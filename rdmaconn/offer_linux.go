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

// A rendezvous listens for the one dialer that knows its secret. It implements
// handshake.Pending and handshake.Syncer.
type rendezvous struct {
	session   handshake.Session
	secret    wire.Secret
	listeners []*listener

	mu      sync.Mutex // guards the rest
	used    bool       // no further request is accepted
	attempt *attempt
}

// localAddressFirst puts the TCP connection's own address first.
func localAddressFirst(addresses []rdma.Port, s handshake.Session) []rdma.Port {
	if i := slices.IndexFunc(addresses, func(p rdma.Port) bool { return p.Address.Addr() == s.Local.Addr() }); i > 0 {
		addresses[0], addresses[i] = addresses[i], addresses[0]
	}
	return addresses
}

// offerRendezvous listens at a device port's addresses.
func (d driver) offerRendezvous(s handshake.Session, addresses []rdma.Port, more bool) ([]byte, handshake.Pending, error) {
	// A dialer that came to one of them needs no other.
	if addresses = localAddressFirst(addresses, s); addresses[0].Address.Addr() == s.Local.Addr() {
		addresses = addresses[:1]
	}
	r := &rendezvous{session: s}
	_, _ = rand.Read(r.secret[:]) // it cannot fail
	params := wire.Rendezvous{Secret: r.secret, More: more}
	var failed error
	for _, at := range addresses[:min(len(addresses), wire.MaxEndpoints)] {
		l, err := d.listen(at, 0, r.answer)
		if failed = err; err == nil {
			r.listeners, params.Endpoints = append(r.listeners, l), append(params.Endpoints, l.endpoint)
		}
	}
	if r.listeners == nil {
		return nil, nil, failed
	}
	return params.Append(nil), r, nil
}

func (r *rendezvous) answer(a *attempt, g wire.Greeting) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.used || subtle.ConstantTimeCompare(g.Secret[:], r.secret[:]) != 1 {
		a.reject(reason.ErrUntrusted.With("the secret is wrong or used"))
		return
	}
	r.used = true
	a.prepareFor(r.session.TCP)
	if a.accept(g, func() {}) == nil {
		r.attempt = a
	}
}

// stop ends the listening, and returns the attempt that came of it, or nil.
func (r *rendezvous) stop() *attempt {
	for _, l := range r.listeners {
		l.close()
	}
	r.listeners = nil
	r.mu.Lock()
	defer r.mu.Unlock()
	r.used = true
	return r.attempt
}

func (r *rendezvous) Sync(ctx context.Context, _ []byte) error {
	r.mu.Lock()
	a := r.attempt
	r.mu.Unlock()
	if a == nil {
		return errors.New("the dialer has not connected by RDMA")
	}
	return a.awaitEstablished(ctx)
}

func (r *rendezvous) Commit() link.Link {
	return (&pending{attempt: r.stop(), session: r.session}).Commit()
}

func (r *rendezvous) Abort() {
	if a := r.stop(); a != nil {
		a.stream.destroy()
	}
}
