package rdmaconn

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/l5net/l5/internal/expiring"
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

// routes lists the ways to endpoints: from each port that shares a subnet with
// one, or else to the TCP peer's own address. A peer cannot send us anywhere else.
func routes(endpoints []wire.Endpoint, ports []rdma.Port, peer netip.Addr) (all []route) {
	for _, e := range endpoints {
		if slices.ContainsFunc(ports, func(p rdma.Port) bool { return p.Address.Addr() == e.Address.Addr() }) {
			return []route{{e.Address.Addr(), e}} // this very host
		}
	}
	toward := func(p rdma.Port) int {
		return slices.IndexFunc(endpoints, func(e wire.Endpoint) bool { return p.Address.Contains(e.Address.Addr()) })
	}
	near := slices.DeleteFunc(slices.Clone(ports), func(p rdma.Port) bool { return toward(p) < 0 })
	for _, port := range rankPorts(near, dialTurn.Add(1)) {
		all = append(all, route{port[0].Address.Addr(), endpoints[toward(port[0])]})
	}
	if i := slices.IndexFunc(endpoints, func(e wire.Endpoint) bool { return e.Address.Addr() == peer }); i >= 0 && all == nil && len(ports) > 0 {
		all = append(all, route{target: endpoints[i]})
	}
	return all
}

// joinRendezvous connects to a rendezvous, by each route in turn.
func (d driver) joinRendezvous(ctx context.Context, s handshake.Session, params []byte) (*attempt, error) {
	offer, err := wire.ParseRendezvous(params)
	if err != nil {
		return nil, reason.ErrHandshake.Because(err)
	}
	ports, err := d.ports()
	if err != nil {
		return nil, err
	}
	all := routes(offer.Endpoints, slices.DeleteFunc(slices.Clone(ports), isUnmanaged), s.Remote.Addr())
	if i := slices.IndexFunc(ports, isUnmanaged); i >= 0 && all == nil {
		return nil, reason.ErrUnsupported.Because(ports[i].Unmanaged) // which asks for wiring without rdma_cm
	}
	var failed error
	for i, r := range all {
		last := i == len(all)-1 && !offer.More
		ends := [2]netip.Addr{r.source, r.target.Address.Addr()}
		if recent, _ := failedRoutes.Get(ends); recent && !last {
			continue
		}
		a, reached, err := d.tryRoute(ctx, s, r, offer.Secret, last)
		if !errors.Is(err, reason.ErrNoPath) {
			return a, err
		}
		failedRoutes.Put(ends, true)
		if failed = cmp.Or(failed, err); reached { // the secret is used up
			break
		}
	}
	if all != nil {
		return nil, cmp.Or(failed, reason.ErrNoPath.With(fmt.Sprintf("%v did not answer a moment ago", all[0].target.Address.Addr())))
	}
	return nil, reason.ErrNoPath.With(fmt.Sprintf("no device of ours shares a subnet with %v", offer.Endpoints))
}

func (d driver) tryRoute(ctx context.Context, s handshake.Session, r route, secret wire.Secret, last bool) (_ *attempt, reached bool, err error) {
	ctx, cancel := limitTry(ctx, last)
	defer cancel()
	a, err := d.request(ctx, r, secret)
	if err != nil {
		return nil, false, err
	}
	// An iWARP acceptor can lose a message that comes before it is ready.
	if err = a.awaitEstablished(ctx); err == nil {
		if reached, err = true, s.Sync(nil); err == nil {
			err = a.probe(ctx, s.TCP)
		}
	} else if errors.Is(err, errRejected) { // the peer is not plain: it made the offer
		err = reason.ErrNoPath.With(fmt.Sprintf("%v rejected the connection that was offered there", r.target.Address))
	}
	if err != nil {
		a.stream.destroy()
		return nil, reached, err
	}
	return a, true, nil
}

// limitTry leaves half of ctx's time for later tries, unless this is the last.
func limitTry(ctx context.Context, last bool) (context.Context, context.CancelFunc) {
	if end, ok := ctx.Deadline(); ok && !last {
		return context.WithTimeout(ctx, time.Until(end)/2)
	}
	return context.WithCancel(ctx)
}

// failedRoutes, by source and target, are passed over while there are others.
var failedRoutes = expiring.Map[[2]netip.Addr, bool]{Lifetime: 10 * time.Second}
