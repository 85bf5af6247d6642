package discover

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"syscall"
	"time"

	"github.com/l5net/l5/internal/handshake"
	"github.com/l5net/l5/internal/peering"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/stream"
	"github.com/l5net/l5/internal/sys/netlink"
	"github.com/l5net/l5/internal/sys/sock"
	"github.com/l5net/l5/internal/wire"
)

var (
	errNoDoor = reason.ErrPlainPeer.With("no l5net listener in this network namespace has that address")
	loopback4 = netip.AddrFrom4([4]byte{127, 0, 0, 1})
)

// Bind binds a socket that is about to connect.
func (*Config) Bind(socket syscall.RawConn, local *net.TCPAddr) error {
	_, err := sock.Bind(socket, local.AddrPort())
	return err
}

// Knock makes it known that socket is about to connect to target, or returns the
// reason why its connection will be plain. target keeps its zone.
func (c *Config) Knock(ctx context.Context, socket syscall.RawConn, target netip.AddrPort) (_ Knock, err error) {
	k := &knock{config: c, target: wire.Canonical(target), zoned: target, noDoor: errNoDoor}
	defer func() {
		if err != nil {
			k.Withdraw()
		}
	}()
	if _, preferred := c.Drivers[0].(Knocker); preferred { // so even a peer on this host will be offered it
		k.prepareForOffer(ctx)
	}
	k.home = c.home(socket, k.target)
	switch err := k.findListeners(ctx); {
	case errors.Is(err, errNoDoor):
		return k.knockRemotely(ctx, socket)
	case err != nil:
		return nil, err
	case k.declared:
		k.prepareForOffer(ctx)
		return k, nil
	}
	if err := k.knockLocally(socket); err != nil {
		return nil, reason.ErrSystem.IfUnexplained(err)
	}
	return k, nil
}

// prepareForOffer is Prepare and awaitTurn, for a dial that may be offered RDMA.
func (k *knock) prepareForOffer(ctx context.Context) {
	if knocker := k.config.knocker(); knocker != nil && knocker.HasPort() {
		ctx, cancel := context.WithDeadline(ctx, handshake.Within(ctx, lineTimeout))
		defer cancel()
		_ = k.awaitTurn(ctx) // with no turn it still goes on: another transport may serve
	}
}

// A knock has a slot with each listener that may get its connection, or else a
// side channel to that listener's door. At a declared peer it has neither.
type knock struct {
	config         *Config
	source, target netip.AddrPort
	zoned          netip.AddrPort // target, with its zone
	declared       bool
	mark           uint8           // 0 unless its doors are in the shared directory
	noDoor         error           // why there is none on this host, if so
	held           syscall.RawConn // the socket, while its ACK is held
	early          bool            // its connect had completed inside Knock
	untold         bool            // Upgrade has to call tell
	doors          []handshake.SideChannel
	queued         bool          // it has waited for its turn
	line           *line         // while it has its turn there
	slack          time.Duration // how much longer than usual a claim may take

	home    peering.Origin     // zero if no allowed transport makes peerings
	known   []*peering.Peering // those with target in which it has no slot
	alone   bool               // the only one's listener is sure to get the connection
	slots   []*peering.Slot    // announced, and not settled
	contact chan struct{}      // nil unless other dials wait for its handshake
}

// findListeners finds k's peerings or, for a first contact, its doors.
func (k *knock) findListeners(ctx context.Context) error {
	deadline := handshake.Within(ctx, k.config.patience())
	for {
		if k.findPeerings(); slices.ContainsFunc(k.known, hasDoor) {
			return nil
		}
		other := k.otherContact(false)
		if other == nil {
			err := k.findDoors()
			if k.declared = errors.Is(err, errNoDoor) && k.config.Declares(k.target.Addr()); err != nil && !k.declared {
				return err
			}
			if other = k.otherContact(!k.declared || k.config.Dir != ""); other == nil {
				if slices.ContainsFunc(k.known, hasDoor) { // it announces instead
					k.closeDoors()
				}
				return nil
			}
			k.closeDoors()
		}
		if err := awaitContact(ctx, other, deadline); err != nil {
			return err
		}
	}
}

func (k *knock) findDoors() (err error) {
	if k.doors, err = dialDoors(k.target, k.announcedAt); err == nil {
		if _, err = localSource(k.zoned.Addr()); err != nil {
			k.closeDoors()
			err = reason.ErrSystem.IfUnexplained(err)
		}
	}
	if errors.Is(err, errNoDoor) && k.usesDir() {
		return k.findDirDoors()
	}
	return err
}

func (k *knock) knockLocally(socket syscall.RawConn) error {
	if slices.ContainsFunc(k.known, isThroughDir) || slices.ContainsFunc(k.doors, isInDir) {
		k.mark = newMark()
	}
	if err := k.fixSource(socket, k.sourceToBind); err != nil {
		return err
	}
	// A connect that fails frees its port long before Withdraw, and an announcement
	// would then name the next client to get it. A door in the directory looks for
	// the connection as it reads the knock.
	if k.untold = (k.doors == nil || k.mark != 0) && k.held != nil && !k.early; k.untold {
		return nil
	}
	return k.tell()
}

func (k *knock) sourceToBind() (netip.Addr, error) {
	if k.mark != 0 {
		return netip.Addr{}, errCannotMark
	}
	return localSource(k.zoned.Addr())
}

// dialDoors connects to the doors at which k has no slot.
func (k *knock) dialDoors() ([]handshake.SideChannel, error) {
	if k.mark != 0 {
		return k.dialDirDoors()
	}
	return dialDoors(k.target, k.announcedAt)
}

// tell announces the connection, or knocks, at each listener that may get it.
func (k *knock) tell() (err error) {
	if k.doors == nil {
		if err := k.checkTarget(); err != nil {
			return err
		}
		if k.announce(); len(k.slots) == 0 || !k.alone {
			k.doors, err = k.dialDoors()
		}
	}
	k.send(wire.KindKnock)
	// A door that has been told still gives its listener a reason.
	k.doors = slices.DeleteFunc(k.doors, func(door handshake.SideChannel) bool {
		why := door.Conn.Reserve()
		if why != nil {
			err = why
			door.Conn.Close(nil)
		}
		return why != nil
	})
	if len(k.slots)+len(k.doors) > 0 {
		return nil
	}
	return err
}

// fixSource finds out socket's address, before its listener can accept it.
//
// Binding is the last resort. A port that is bound before the connect is lost to
// every other connection on the host, in TIME_WAIT too.
func (k *knock) fixSource(socket syscall.RawConn, bindTo func() (netip.Addr, error)) (err error) {
	if !sock.HoldAck(socket) {
		source, err := bindTo()
		if err != nil {
			return err
		}
		return k.bind(socket, source)
	}
	k.held = socket
	k.source, k.early, err = sock.StartConnect(socket, k.zoned)
	return err
}

// bind binds socket to source, unless the caller has bound it.
func (k *knock) bind(socket syscall.RawConn, source netip.Addr) error {
	bound, err := sock.Bind(socket, netip.AddrPortFrom(source, 0))
	if bound.Addr().IsUnspecified() { // the caller had bound only a port
		bound = netip.AddrPortFrom(source, bound.Port())
	}
	k.source = wire.Canonical(bound)
	return err
}

// releaseAck lets the listener accept. mark may be 0.
func (k *knock) releaseAck(mark uint8) {
	if k.held != nil && mark != 0 {
		sock.ReleaseAckWith(k.held, k.target.Addr().Is6(), mark)
	} else if k.held != nil {
		sock.ReleaseAck(k.held)
	}
	k.held = nil
}

// localSource returns the address from which a socket reaches target on this host.
func localSource(target netip.Addr) (netip.Addr, error) {
	if target.IsLoopback() {
		if target.Is4() {
			return loopback4, nil
		}
		return target, nil
	}
	route, err := netlink.RouteTo(target)
	switch {
	case err != nil:
		return target, err
	case !route.Local: // the door was a wildcard listener's with the same port
		return target, errNoDoor
	case route.Source.IsValid():
		return route.Source.WithZone(target.Zone()), nil // a link-local one binds only so
	}
	return target, nil
}

func (k *knock) frame(kind wire.Kind) wire.Frame {
	f := wire.Knock{Source: k.source, Target: k.target}.Frame()
	f.Kind = kind
	return f
}

func (k *knock) send(kind wire.Kind) {
	for _, door := range k.doors {
		_ = door.Conn.Send(k.frame(kind)) // one that hung up has left a decline or an EOF to read
	}
}

func (k *knock) Matches(source netip.AddrPort) bool { return !k.source.IsValid() || k.source == source }

func (k *knock) closeDoors() {
	for _, door := range k.doors {
		door.Conn.Close(nil)
	}
	k.doors = nil
}

func (k *knock) Withdraw() {
	if won, _ := handshake.Settle(k.slots); won != nil {
		won.Abort()
	}
	k.slots = nil
	k.closeDoors()
	k.releaseAck(0)
	k.endContact()
	k.endTurn(false)
}

func (k *knock) Upgrade(ctx context.Context, tcp net.Conn, network string) (r handshake.Result) {
	// The other doors stay open to the end. If the claim was a lie, the true
	// listener then finds the hello, and does not pass it on.
	defer k.Withdraw()
	if k.untold {
		if err := k.tell(); err != nil {
			return handshake.Result{Conn: tcp, Reason: reason.ErrSystem.IfUnexplained(err)}
		}
	}
	// Not before now: a listener that closed at once would fail package net's connect.
	k.releaseAck(k.mark)
	several := len(k.slots)+len(k.doors) > 1
	var a answer
	if !k.declared {
		a = k.awaitClaim(ctx, tcp)
	}
	switch {
	case a.slot != nil && a.err != nil: // the listener may count it as upgraded
		a.slot.Abort()
		stream.Reset(tcp)
		r = handshake.Result{Conn: tcp, Reason: a.err, Broken: true}
	case a.slot != nil:
		r = handshake.Resumed(&k.config.Config, a.slot, tcp, network)
	case a.err != nil:
		r = handshake.GiveUp(tcp, a.err)
	default:
		k.doors = slices.DeleteFunc(k.doors, func(door handshake.SideChannel) bool { return door.Conn == a.door.Conn })
		r = handshake.Client(ctx, &k.config.Config, tcp, network, a.door, a.claim, k.home, k.known)
	}
	k.endTurn(r.Reason == nil)
	r.Retry = r.Broken && several && !errors.Is(r.Reason, handshake.ErrStalled)
	return r
}
