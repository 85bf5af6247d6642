package negotiate

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/netlink"
	"github.com/l5net/l5/internal/setup"
	"github.com/l5net/l5/internal/sock"
	"github.com/l5net/l5/internal/wire"
)

const noDoorHere = "no l5net listener in this network namespace has that address"

var (
	errNoDoor = link.ErrPlainPeer.With(noDoorHere)
	loopback4 = netip.AddrFrom4([4]byte{127, 0, 0, 1})
)

func (*plan) Bind(socket syscall.RawConn, local *net.TCPAddr) error {
	_, err := sock.Bind(socket, local.AddrPort())
	return err
}

func (p *plan) Knock(ctx context.Context, socket syscall.RawConn, target netip.AddrPort) (setup.Knock, error) {
	// Loading the RDMA libraries from a cold or busy disk can outlast a
	// handshake, so a dial that will need them does it first.
	if len(p.faster) > 0 && p.faster[0] == link.RDMA {
		p.Prepare()
	}
	k, err := p.knockLocally(socket, target)
	switch target = setup.Canonical(target); {
	case !errors.Is(err, errNoDoor):
		return k, err
	case p.declares(target.Addr()):
		p.Prepare()
		return declaration{p}, nil
	}
	return p.knockRemotely(ctx, socket, target)
}

func (p *plan) knockLocally(socket syscall.RawConn, target netip.AddrPort) (setup.Knock, error) {
	zoned, target := target.Addr(), setup.Canonical(target)
	side, name, err := sock.Dial(doorNames(target)...)
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		return nil, errNoDoor
	case errors.Is(err, syscall.EAGAIN):
		return nil, link.ErrLimit.With("the listener's queue of knocks is full")
	case err != nil:
		return nil, link.ErrSystem.Because(err)
	}
	k := &knock{plan: p, ch: newChannel(side), door: name, target: target}
	k.ch.eager = p.spin >= 0
	_, k.pid, _ = side.Peer()
	// Only now is the socket bound. An early bind keeps its port from every
	// other connection, in TIME_WAIT too, so plain dials must not make one.
	if k.source, err = bindSource(socket, zoned); err != nil {
		k.Withdraw()
		return nil, link.ErrSystem.AsReason(err)
	}
	// A door that hung up has left a decline or an EOF, which Upgrade reads.
	_ = k.ch.send(wire.Knock{Source: k.source, Target: target}.Frame())
	return k, nil
}

// bindSource fixes the address from which socket will connect to target.
func bindSource(socket syscall.RawConn, target netip.Addr) (netip.AddrPort, error) {
	source := target
	if !target.IsLoopback() {
		route, err := netlink.RouteTo(target)
		if err != nil {
			return netip.AddrPort{}, err
		}
		if !route.Local { // the door was a wildcard listener's with the same port
			return netip.AddrPort{}, errNoDoor
		}
		if route.Source.IsValid() {
			source = route.Source.WithZone(target.Zone()) // a link-local one binds only so
		}
	} else if target.Is4() {
		source = loopback4
	}
	return bindTo(socket, source)
}

// bindTo binds socket to source, unless the caller has bound it.
func bindTo(socket syscall.RawConn, source netip.Addr) (netip.AddrPort, error) {
	bound, err := sock.Bind(socket, netip.AddrPortFrom(source, 0))
	if bound.Addr().IsUnspecified() { // the caller had bound only a port
		bound = netip.AddrPortFrom(source, bound.Port())
	}
	return setup.Canonical(bound), err
}

// knock implements setup.Knock.
type knock struct {
	plan           *plan
	ch             *channel
	door           string
	pid            int32 // of the door's holder, on this host
	source, target netip.AddrPort
}

func (k *knock) Matches(source netip.AddrPort) bool { return k.source == source }

func (k *knock) Withdraw() { k.ch.close() }

func (k *knock) Upgrade(ctx context.Context, tcp net.Conn, network string) setup.Outcome {
	release := k.ch.obey(ctx)

	// Until the hello, giving up leaves the TCP connection untouched.
	claim, err := k.awaitClaim(ctx)
	if err == nil {
		bounded, cancel := context.WithDeadline(ctx, within(ctx, dialerTimeout))
		err = k.ch.deliver(bounded, wire.Bare(wire.KindGo))
		cancel()
	}
	if release(); err != nil {
		k.Withdraw()
		return setup.Outcome{Conn: tcp, Reason: failure(err)}
	}
	return k.plan.newHandshake(k.ch, tcp, network).lead(ctx, wire.Hello{Token: claim.Token, Door: k.door})
}

func (k *knock) awaitClaim(ctx context.Context) (wire.Claim, error) {
	who := holder{k.door, k.pid}
	if k.door == remoteDoor {
		who.door = k.target.String()
	}
	wait := claimTimeout
	if k.plan.strict {
		wait = dialerTimeout // there is nothing to hurry back to
	} else if silent.has(who) {
		wait = claimRetryTimeout
	}
	f, err := k.ch.receive(ctx, within(ctx, wait))
	if errors.Is(err, os.ErrDeadlineExceeded) {
		if wait == claimTimeout && ctx.Err() == nil {
			silent.add(who)
		}
		err = link.ErrNoAnswer.With(fmt.Sprintf("%s did not claim the connection", who.door))
	}
	if err != nil {
		return wire.Claim{}, err
	}
	if f.Kind == wire.KindDecline {
		reason, err := peerReason(f, wire.KindDecline)
		if err == nil {
			err = reason
		}
		return wire.Claim{}, err
	}
	if f.Version < wire.MinVersion || f.Version > wire.Version {
		return wire.Claim{}, versionReason(f.Version)
	}
	claim, err := wire.ParseClaim(f)
	if err != nil {
		return claim, err
	}
	return claim, checkOwner(k.ch.side, k.target, k.source)
}

func versionReason(peer uint8) error {
	return link.ErrVersion.With(fmt.Sprintf("version %d was asked for, and %d to %d are known", peer, wire.MinVersion, wire.Version))
}

// within returns the deadline for a wait of at most d. It leaves half of what
// remains of ctx, so that a dial that TCP would finish in time still does.
func within(ctx context.Context, d time.Duration) time.Time {
	now := time.Now()
	if end, ok := ctx.Deadline(); ok {
		d = min(d, end.Sub(now)/2)
	}
	return now.Add(d)
}
