package negotiate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/setup"
	"github.com/l5net/l5/internal/sys/netlink"
	"github.com/l5net/l5/internal/sys/sock"
	"github.com/l5net/l5/internal/wire"
)

const noDoorHere = "no l5net listener in this network namespace has that address"

var (
	errNoDoor = reason.ErrPlainPeer.With(noDoorHere)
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
	switch target = wire.Canonical(target); {
	case !errors.Is(err, errNoDoor):
		return k, err
	case p.declares(target.Addr()):
		p.Prepare()
		return declaration{p}, nil
	}
	return p.knockRemotely(ctx, socket, target)
}

func (p *plan) knockLocally(socket syscall.RawConn, target netip.AddrPort) (setup.Knock, error) {
	zoned, target := target.Addr(), wire.Canonical(target)
	calls, err := callDoors(target)
	if err != nil {
		return nil, err
	}
	k := &knock{plan: p, calls: calls, target: target}
	// Only now is the socket bound. An early bind keeps its port from every
	// other connection, in TIME_WAIT too, so plain dials must not make one.
	if k.source, err = bindSource(socket, zoned); err != nil {
		k.Withdraw()
		return nil, reason.ErrSystem.IfUnexplained(err)
	}
	// A door that hung up has left a decline or an EOF, which Upgrade reads.
	k.tell(wire.KindKnock)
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
	return wire.Canonical(bound), err
}

// knock implements setup.Knock.
type knock struct {
	plan           *plan
	calls          []call
	source, target netip.AddrPort
}

func (k *knock) tell(kind wire.Kind) {
	f := wire.Knock{Source: k.source, Target: k.target}.Frame()
	f.Kind = kind
	for _, c := range k.calls {
		_ = c.ch.send(f)
	}
}

func (k *knock) Matches(source netip.AddrPort) bool { return k.source == source }

func (k *knock) Withdraw() {
	for _, c := range k.calls {
		c.ch.close()
	}
}

func (k *knock) Upgrade(ctx context.Context, tcp net.Conn, network string) setup.Outcome {
	// The other doors stay open to the end. If the claim was a lie, the true
	// listener then finds the hello, and does not pass it on.
	defer k.Withdraw()
	several := len(k.calls) > 1

	// Until the hello, giving up leaves the TCP connection untouched.
	a := k.awaitClaim(ctx, tcp)
	if a.err == nil {
		if local, ok := a.call.ch.side.(*sock.Unix); ok {
			local.AllowDescriptors() // only now is the door known to be the peer's
		}
		bounded, cancel := context.WithDeadline(ctx, within(ctx, dialerTimeout))
		a.err = a.call.ch.deliver(bounded, wire.Bare(wire.KindGo))
		cancel()
	}
	var o setup.Outcome
	switch {
	case a.err == nil:
		k.calls = slices.DeleteFunc(k.calls, func(c call) bool { return c == a.call })
		a.call.ch.eager = k.plan.spin >= 0 && a.call.name != remoteDoor
		o = k.plan.newHandshake(a.call.ch, tcp, network).lead(ctx, wire.Hello{Token: a.claim.Token, Door: a.call.name})
	case errors.Is(a.err, errInDoubt): // the listener may be waiting for a hello
		o = k.plan.newHandshake(nil, tcp, network).end(verdict{}, a.err)
	default:
		o = setup.Outcome{Conn: tcp, Reason: failure(a.err)}
		// A listener that closes resets what it had queued. Nothing has been
		// sent, so the application need not hear of that.
		if c, ok := tcp.(*net.TCPConn); ok && sock.WasReset(c) {
			_ = c.Close()
			o.Broken = true
		}
	}
	o.Again = o.Broken && several && !errors.Is(o.Reason, errStalled)
	return o
}

func (k *knock) awaitClaim(ctx context.Context, tcp net.Conn) (a answer) {
	who := k.holder()
	wait := claimTimeout
	if k.plan.strict {
		wait = dialerTimeout // there is nothing to hurry back to
	} else if silent.has(who) {
		wait = claimRetryTimeout
	}
	if only := k.calls[0]; len(k.calls) == 1 {
		only.ch.eager = k.plan.spin >= 0 && only.name != remoteDoor
		release := only.ch.obey(ctx)
		a = k.hear(ctx, only, within(ctx, wait))
		release()
	} else {
		a = k.firstClaim(ctx, inband(tcp), within(ctx, wait))
	}
	if errors.Is(a.err, os.ErrDeadlineExceeded) {
		if wait == claimTimeout && ctx.Err() == nil {
			silent.add(who)
		}
		a.err = reason.ErrNoAnswer.With(fmt.Sprintf("%s did not claim the connection", who.door))
	}
	return a
}

func (k *knock) holder() holder {
	who := holder{door: k.calls[0].name}
	if who.door == remoteDoor {
		who.door = k.target.String()
	}
	for _, c := range k.calls {
		if local, ok := c.ch.side.(*sock.Unix); ok {
			_, pid, _ := local.Peer()
			who.pids += pid
		}
	}
	return who
}

// hear waits for one door's claim.
func (k *knock) hear(ctx context.Context, c call, deadline time.Time) (a answer) {
	a.call = c
	f, err := c.ch.receive(ctx, deadline)
	switch {
	case err != nil:
		a.err = err
	case f.Kind == wire.KindDecline:
		reason, err := peerReason(f, wire.KindDecline)
		a.err = cmp.Or(err, reason)
	case f.Version < wire.MinVersion || f.Version > wire.Version:
		a.err = versionReason(f.Version)
	default:
		if a.claim, a.err = wire.ParseClaim(f); a.err == nil {
			a.err = checkOwner(c.ch.side, k.target, k.source)
		}
	}
	return a
}

func versionReason(peer uint8) error {
	return reason.ErrVersion.With(fmt.Sprintf("version %d was asked for, and %d to %d are known", peer, wire.MinVersion, wire.Version))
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
