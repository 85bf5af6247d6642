package discover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"
	"time"

	"github.com/l5net/l5/internal/handshake"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/sys/netlink"
	"github.com/l5net/l5/internal/sys/sock"
	"github.com/l5net/l5/internal/wire"
)

// remoteDoor stands for a door's name in a hello that follows a knock by RDMA.
const remoteDoor = "rdma"

var (
	errSilentHost = reason.ErrNoPath.With("its host did not answer by RDMA")
	errRejected   = reason.ErrPlainPeer.With("its host has just said that no l5net listener has that port")
)

// knockRemotely is Knock for a target that no door on this host serves.
func (c *Config) knockRemotely(ctx context.Context, socket syscall.RawConn, target netip.AddrPort) (Knock, error) {
	knocker := c.knocker()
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
	return c.knockThrough(ctx, knocker, socket, route.Source, target)
}

// knockThrough knocks at target by RDMA, from the address source.
//
// The knock must be there before the listener can accept the connection. From a
// host that is known to answer, the answer is simply awaited. Any other host
// may have no RDMA and stay silent, so TCP connects meanwhile, with its last
// packet held back for a few of the round trips that the connect has shown.
func (c *Config) knockThrough(
	ctx context.Context, knocker Knocker, socket syscall.RawConn, source netip.Addr, target netip.AddrPort,
) (Knock, error) {
	state, wait := stateOfHost(target), remoteTimeout
	if c.Strict {
		state, wait = hostAnswers, handshake.ClientTimeout
	}
	switch state {
	case hostRejects:
		return nil, errRejected
	case hostSilent:
		return nil, errSilentHost
	}

	began := time.Now()
	bounded, cancel := context.WithDeadline(ctx, handshake.Within(ctx, wait))
	defer cancel()
	side, err := knocker.Knock(bounded, target)
	if err != nil {
		return nil, reason.ErrSystem.IfUnexplained(err)
	}
	doors := []handshake.SideChannel{{Conn: handshake.NewConn(side), Door: remoteDoor}}
	k := &remoteKnock{knock: knock{config: c, doors: doors, target: target, zoned: target}, side: side}
	switch state {
	case hostWasSilent:
		k.awaitLateAnswer()
		return nil, errSilentHost
	case hostAnswers:
		if k.failure = k.connected(bounded); k.failure == nil {
			k.failure = k.knockAhead(bounded, socket, source)
		}
	default:
		sock.HoldAck(socket)
		k.held, k.sent, k.effort = socket, time.Now(), time.Since(began)
	}
	return k, nil
}

// A remoteKnock is a knock whose one door is on another host.
type remoteKnock struct {
	knock
	side    handshake.Remote
	failure error // why the connection will be plain

	sent   time.Time     // zero unless TCP connects before the answer is known
	effort time.Duration // what making the knock took
}

func (k *remoteKnock) connected(ctx context.Context) error {
	err := k.side.Connected(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		return errSilentHost
	}
	return err
}

// knockAhead sends the knock before TCP's connect has returned.
func (k *remoteKnock) knockAhead(ctx context.Context, socket syscall.RawConn, source netip.Addr) (err error) {
	if k.config.Strict { // it may wait longer than an ACK can be held
		err = k.bind(socket, source)
	} else {
		err = k.fixSource(socket, func() (netip.Addr, error) { return source, nil })
	}
	if err != nil {
		return reason.ErrSystem.Because(err)
	}
	return k.deliver(ctx)
}

func (k *remoteKnock) deliver(ctx context.Context) error {
	conn := k.doors[0].Conn
	deadline, _ := ctx.Deadline()
	err := conn.Send(k.frame(wire.KindKnock))
	if err == nil {
		err = conn.Flush(ctx, deadline)
	}
	if err != nil {
		return reason.ErrNoPath.Because(err)
	}
	if !k.side.Relays() {
		return nil
	}
	// The knock has to be at every sibling's door before TCP connects.
	f, err := conn.Receive(ctx, deadline)
	if err == nil && f.Kind != wire.KindSync {
		why, parseErr := handshake.PeerReason(f, wire.KindDecline)
		err = cmp.Or(parseErr, why)
	}
	if err != nil {
		return handshake.ReasonFor(err)
	}
	return nil
}

func (k *remoteKnock) Upgrade(ctx context.Context, tcp net.Conn, network string) handshake.Result {
	if !k.sent.IsZero() {
		// The listener has the same work to do as this end had.
		wait := min(max(heldRoundTrips*time.Since(k.sent)+2*k.effort, minHold), maxHold)
		bounded, cancel := context.WithDeadline(ctx, handshake.Within(ctx, wait))
		k.failure = k.connected(bounded)
		cancel()
		if k.failure == nil {
			k.source = wire.AddrPort(tcp.LocalAddr())
			bounded, cancel = context.WithDeadline(ctx, handshake.Within(ctx, remoteTimeout))
			k.failure = k.deliver(bounded)
			cancel()
		}
	}
	k.releaseAck()
	switch {
	case k.failure == nil:
		noteHost(k.target, hostAnswers)
		return k.knock.Upgrade(ctx, tcp, network)
	case errors.Is(k.failure, errSilentHost):
		k.awaitLateAnswer()
	case errors.Is(k.failure, reason.ErrPlainPeer):
		// Only now that TCP has connected is this not a server yet to start.
		noteHost(k.target, hostRejects)
		fallthrough
	default:
		k.Withdraw()
	}
	return handshake.Result{Conn: tcp, Reason: k.failure}
}

// awaitLateAnswer takes the host to be silent, unless a late answer says otherwise.
func (k *remoteKnock) awaitLateAnswer() {
	noteHost(k.target, hostSilent)
	go func() {
		defer k.Withdraw()
		ctx, cancel := context.WithTimeout(context.Background(), remoteTimeout)
		defer cancel()
		if err := k.connected(ctx); !errors.Is(err, reason.ErrNoPath) {
			noteHost(k.target, hostAnswers)
		}
	}()
}
