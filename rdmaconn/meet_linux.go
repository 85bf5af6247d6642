package rdmaconn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/l5net/l5/internal/handshake"
	"github.com/l5net/l5/internal/rdma"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/wire"
)

// A route is a way to a listener's port. Its source is invalid if the routing
// table picks the port.
type route struct {
	source netip.Addr
	target wire.Endpoint
}

var dialTurn atomic.Uint32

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
	for _, port := range inTurn(near, dialTurn.Add(1)) {
		all = append(all, route{port[0].Address.Addr(), endpoints[toward(port[0])]})
	}
	if i := slices.IndexFunc(endpoints, func(e wire.Endpoint) bool { return e.Address.Addr() == peer }); i >= 0 && all == nil && len(ports) > 0 {
		all = append(all, route{target: endpoints[i]})
	}
	return all
}

// meet connects to the port of a rendezvous, by each route in turn.
func (d driver) meet(ctx context.Context, s handshake.Session, params []byte) (*conn, error) {
	rendezvous, err := wire.ParseRendezvous(params)
	if err != nil {
		return nil, reason.ErrHandshake.Because(err)
	}
	ports, err := d.ports()
	if err != nil {
		return nil, err
	}
	all := routes(rendezvous.Endpoints, slices.DeleteFunc(slices.Clone(ports), isUnmanaged), s.Remote.Addr())
	if i := slices.IndexFunc(ports, isUnmanaged); i >= 0 && all == nil {
		return nil, reason.ErrUnsupported.Because(ports[i].Unmanaged) // which asks for wiring by hand
	}
	var failed error
	for i, r := range all {
		last := i == len(all)-1 && !rendezvous.More
		if !last && failures.has(r) {
			continue
		}
		c, reached, err := d.try(ctx, s, r, rendezvous.Secret, last)
		if !errors.Is(err, reason.ErrNoPath) {
			return c, err
		}
		failures.add(r)
		if failed = cmp.Or(failed, err); reached { // the secret is used up
			break
		}
	}
	if all != nil {
		return nil, cmp.Or(failed, reason.ErrNoPath.With(fmt.Sprintf("%v did not answer a moment ago", all[0].target.Address.Addr())))
	}
	return nil, reason.ErrNoPath.With(fmt.Sprintf("no device of ours shares a subnet with %v", rendezvous.Endpoints))
}

func (d driver) try(ctx context.Context, s handshake.Session, r route, secret wire.Secret, last bool) (_ *conn, reached bool, err error) {
	ctx, cancel := share(ctx, last)
	defer cancel()
	c, err := d.request(ctx, r.source, r.target, secret)
	if err != nil {
		return nil, false, err
	}
	// An iWARP acceptor can lose a message that comes before it is ready.
	if err = c.established(ctx); err == nil {
		if reached, err = true, s.Sync(nil); err == nil {
			err = c.prove(ctx, s.TCP)
		}
	} else if errors.Is(err, errRejected) { // the peer is not plain: it made the offer
		err = reason.ErrNoPath.With(fmt.Sprintf("%v rejected the connection that was offered there", r.target.Address))
	}
	if err != nil {
		c.destroy()
		return nil, reached, err
	}
	return c, true, nil
}

// share leaves half of ctx's time for later tries, unless this is the last.
func share(ctx context.Context, last bool) (context.Context, context.CancelFunc) {
	if end, ok := ctx.Deadline(); ok && !last {
		return context.WithTimeout(ctx, time.Until(end)/2)
	}
	return context.WithCancel(ctx)
}

// failureMemory is how long a route that failed is passed over, if there are others.
const failureMemory = 10 * time.Second

var failures = failedRoutes{since: map[[2]netip.Addr]time.Time{}}

type failedRoutes struct {
	mu    sync.Mutex
	since map[[2]netip.Addr]time.Time
}

func (f *failedRoutes) has(r route) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return time.Since(f.since[[2]netip.Addr{r.source, r.target.Address.Addr()}]) < failureMemory
}

func (f *failedRoutes) add(r route) {
	f.mu.Lock()
	defer f.mu.Unlock()
	maps.DeleteFunc(f.since, func(_ [2]netip.Addr, t time.Time) bool { return time.Since(t) >= failureMemory })
	f.since[[2]netip.Addr{r.source, r.target.Address.Addr()}] = time.Now()
}
