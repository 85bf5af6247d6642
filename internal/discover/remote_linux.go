package discover

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"syscall"
	"time"

	"github.com/l5net/l5/internal/handshake"
	"github.com/l5net/l5/internal/peering"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/sys/mono"
	"github.com/l5net/l5/internal/sys/netlink"
	"github.com/l5net/l5/internal/wire"
)

// remoteDoor stands for a door's name in a hello that follows a knock by RDMA.
const remoteDoor = "rdma"

var errSilentDoor = reason.ErrNoAnswer.With("its host has RDMA, but what listens on that port did not answer the knock")

// knockRemotely is Knock for a target that no door on this host serves.
func (k *knock) knockRemotely(ctx context.Context, socket syscall.RawConn) (Knock, error) {
	knocker, target := k.config.knocker(), k.target
	if knocker == nil || target.Addr().IsLoopback() {
		return nil, k.noDoor
	}
	if err := knocker.Usable(); err != nil {
		return nil, reason.And(k.noDoor, "another host cannot be asked", err)
	}
	route, err := netlink.RouteTo(target.Addr())
	if err != nil {
		return nil, reason.ErrNoPath.Because(err)
	}
	if route.Local {
		return nil, errNoDoor
	}
	if err := knocker.Reaches(route.Source, target.Addr()); err != nil {
		return nil, err
	}
	return k.knockThrough(ctx, knocker, socket, route.Source)
}

// knockThrough knocks by RDMA, from the address source. The knock must be there
// before the listener can accept the connection, so TCP connects only after the answer.
func (k *knock) knockThrough(ctx context.Context, knocker Knocker, socket syscall.RawConn, source netip.Addr) (Knock, error) {
	k.home, k.known, k.zoned = peering.Origin{}, nil, k.target
	ctx, cancel := context.WithDeadline(ctx, handshake.Within(ctx, lineTimeout))
	defer cancel()
	if err := k.awaitTurn(ctx); err != nil {
		return nil, err
	}
	if !k.config.Strict {
		done, err := checkHost(ctx, knocker, k.target)
		defer done()
		if errors.Is(err, errSilentHost) {
			return k.stayPlain(err), nil
		} else if err != nil {
			return nil, err
		}
	}

	began := time.Now()
	sooner, cancel := context.WithTimeout(ctx, handshake.ClientTimeout)
	defer cancel()
	side, err := knocker.Knock(sooner, k.target)
	if err != nil {
		return nil, reason.ErrSystem.IfUnexplained(err)
	}
	k.doors = []handshake.SideChannel{{Conn: handshake.NewConn(side), Door: remoteDoor}}
	r := &remoteKnock{knock: k, side: side}
	switch err = r.awaitAnswer(ctx, knocker, time.Since(began)); {
	case errors.Is(err, reason.ErrPlainPeer), errors.Is(err, errSilentHost):
		return k.stayPlain(err), nil
	case err != nil:
		return nil, err
	}
	noteHost(k.target, hostAnswers)
	took := time.Since(began)
	k.slack = 2 * took // a listener that is slow to answer is slow to claim
	if err := r.knockAhead(ctx, socket, source, k.config.Strict || took > slowAnswer); err != nil {
		return nil, err
	}
	return k, nil
}

func (k *knock) stayPlain(why error) Knock {
	k.Withdraw()
	return plainKnock{k.target, why}
}

// A remoteKnock is a knock whose one door is on another host, until it is delivered.
type remoteKnock struct {
	*knock
	side handshake.Remote
}

// awaitAnswer waits for the door. A kernel rejects a knock at once if nothing
// listens, so silence from a host that answers pings means a busy listener.
func (k *remoteKnock) awaitAnswer(ctx context.Context, knocker Knocker, effort time.Duration) (err error) {
	silentFor := func(wait time.Duration) bool {
		err = awaitConnected(ctx, k.side, wait)
		return errors.Is(err, context.DeadlineExceeded)
	}
	id, began := k.doorID(), mono.Now()
	switch earlier, _ := silences.Get(id); {
	case k.config.Strict:
		if silentFor(handshake.ClientTimeout) {
			return errSilentHost
		}
	case earlier.proven:
		if silentFor(briefWait(effort)) {
			return errSilentDoor
		}
	case silentFor(recheckAfter):
		if why := recheckHost(ctx, knocker, k.target); why != nil && silentFor(0) {
			return why
		}
		if silentFor(handshake.ClientTimeout - (mono.Now() - began)) {
			noteSilence(id, earlier, began)
			return errSilentDoor
		}
	}
	return err
}

// knockAhead sends the knock before TCP's connect has returned. slow says that this
// may take longer than an ACK can be held.
func (k *remoteKnock) knockAhead(ctx context.Context, socket syscall.RawConn, source netip.Addr, slow bool) (err error) {
	if slow {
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
	deadline := time.Now().Add(handshake.ClientTimeout)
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
