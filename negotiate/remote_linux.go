package negotiate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"
	"time"

	"github.com/l5net/l5/internal/discover"
	"github.com/l5net/l5/internal/handshake"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/setup"
	"github.com/l5net/l5/internal/sys/netlink"
	"github.com/l5net/l5/internal/sys/sock"
	"github.com/l5net/l5/internal/wire"
)

// remoteDoor stands for a door's name in a hello that follows a knock by RDMA.
const remoteDoor = "rdma"

var (
	errSilentHost = reason.ErrNoPath.With("its host did not answer by RDMA")
	errRebuffed   = reason.ErrPlainPeer.With("its host has just said that no l5net listener has that port")
)

// knocker returns what carries this plan's knocks between hosts, or nil.
func (p *plan) knocker() discover.Knocker {
	for _, t := range p.faster {
		if k, ok := p.driver(t).(discover.Knocker); ok {
			return k
		}
	}
	return nil
}

func (p *plan) Prepare() {
	if k := p.knocker(); k != nil {
		_ = k.Usable() // OpenDoor asks again
	}
}

// knockRemotely is Knock for a target that no door on this host serves.
func (p *plan) knockRemotely(ctx context.Context, socket syscall.RawConn, target netip.AddrPort) (setup.Knock, error) {
	knocker := p.knocker()
	if knocker == nil || target.Addr().IsLoopback() {
		return nil, errNoDoor
	}
	if err := knocker.Usable(); err != nil {
		return nil, reason.ErrPlainPeer.Because(fmt.Errorf("%s, and another host cannot be asked: %w", noDoorHere, err))
	}
	route, err := netlink.RouteTo(target.Addr())
	if err != nil {
		return nil, reason.ErrNoPath.Because(err)
	}
	if route.Local {
		return nil, errNoDoor
	}
	if err := knocker.Reaches(target.Addr()); err != nil {
		return nil, err
	}
	return p.knockThrough(ctx, knocker, socket, route.Source, target)
}

// knockThrough knocks at target by RDMA, from the address source.
//
// The knock must be there before the listener can accept the connection. From a
// host that is known to answer, the answer is simply awaited. Any other host
// may have no RDMA and stay silent, so TCP connects meanwhile, with its last
// packet held back for a few of the round trips that the connect has shown.
func (p *plan) knockThrough(
	ctx context.Context, knocker discover.Knocker, socket syscall.RawConn, source netip.Addr, target netip.AddrPort,
) (setup.Knock, error) {
	habit := answering // a strict dial has nothing to hurry back to
	if !p.strict {
		habit = hosts.habit(target)
	}
	switch habit {
	case rebuffing:
		return nil, errRebuffed
	case mute:
		return nil, errSilentHost
	}

	began := time.Now()
	wait := remoteTimeout
	if p.strict {
		wait = dialerTimeout
	}
	bounded, cancel := context.WithDeadline(ctx, within(ctx, wait))
	defer cancel()
	side, err := knocker.Knock(bounded, target)
	if err != nil {
		return nil, reason.ErrSystem.IfUnexplained(err)
	}
	ch := newChannel(side)
	k := &remoteKnock{knock: knock{plan: p, calls: []call{{ch, remoteDoor}}, target: target}, ch: ch, side: side}
	switch habit {
	case onceMute:
		k.listenOn()
		return nil, errSilentHost
	case answering:
		if k.failure = k.connected(bounded); k.failure == nil {
			k.failure = k.bindAndAnnounce(bounded, socket, source)
		}
	default:
		sock.HoldAck(socket)
		k.held, k.sent, k.effort = socket, time.Now(), time.Since(began)
	}
	return k, nil
}

// remoteKnock implements setup.Knock.
type remoteKnock struct {
	knock
	ch      *channel
	side    handshake.Remote
	failure error // why the connection will be plain

	held   syscall.RawConn // the socket, if its ACK is held
	sent   time.Time
	effort time.Duration // what making the knock took
}

func (k *remoteKnock) connected(ctx context.Context) error {
	err := k.side.Connected(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		return errSilentHost
	}
	return err
}

func (k *remoteKnock) bindAndAnnounce(ctx context.Context, socket syscall.RawConn, source netip.Addr) (err error) {
	if k.source, err = bindTo(socket, source); err != nil {
		return reason.ErrSystem.Because(err)
	}
	return k.announce(ctx)
}

func (k *remoteKnock) announce(ctx context.Context) error {
	if err := k.ch.deliver(ctx, wire.Knock{Source: k.source, Target: k.target}.Frame()); err != nil {
		return reason.ErrNoPath.Because(err)
	}
	if !k.side.Relays() {
		return nil
	}
	// The knock has to be at every sibling's door before TCP connects.
	defer k.ch.obey(ctx)()
	deadline, _ := ctx.Deadline()
	f, err := k.ch.receive(ctx, deadline)
	if err == nil && f.Kind != wire.KindSync {
		why, parseErr := peerReason(f, wire.KindDecline)
		err = cmp.Or(parseErr, why)
	}
	if err != nil {
		return failure(err)
	}
	return nil
}

func (k *remoteKnock) Matches(source netip.AddrPort) bool {
	return !k.source.IsValid() || k.source == source
}

func (k *remoteKnock) Upgrade(ctx context.Context, tcp net.Conn, network string) setup.Outcome {
	if k.held != nil {
		// The listener has the same work to do as this end had.
		wait := min(max(heldRoundTrips*time.Since(k.sent)+2*k.effort, minHold), maxHold)
		bounded, cancel := context.WithDeadline(ctx, within(ctx, wait))
		k.failure = k.connected(bounded)
		cancel()
		if k.failure == nil {
			k.source = wire.AddrPort(tcp.LocalAddr())
			bounded, cancel = context.WithDeadline(ctx, within(ctx, remoteTimeout))
			k.failure = k.announce(bounded)
			cancel()
		}
		sock.ReleaseAck(k.held)
	}
	switch {
	case k.failure == nil:
		hosts.note(k.target.Addr(), answering)
		return k.knock.Upgrade(ctx, tcp, network)
	case errors.Is(k.failure, errSilentHost):
		k.listenOn()
	case errors.Is(k.failure, reason.ErrPlainPeer):
		// Only now that TCP has connected is this not a server yet to start.
		hosts.noteRebuff(k.target)
		fallthrough
	default:
		k.Withdraw()
	}
	return setup.Outcome{Conn: tcp, Reason: k.failure}
}

// listenOn takes the host to be mute, unless a late answer says otherwise.
func (k *remoteKnock) listenOn() {
	hosts.note(k.target.Addr(), mute)
	go func() {
		defer k.Withdraw()
		ctx, cancel := context.WithTimeout(context.Background(), remoteTimeout)
		defer cancel()
		if err := k.connected(ctx); !errors.Is(err, reason.ErrNoPath) {
			hosts.note(k.target.Addr(), answering)
		}
	}()
}
