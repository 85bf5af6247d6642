package discover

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

	"github.com/l5net/l5/internal/expiring"
	"github.com/l5net/l5/internal/handshake"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/sys/netlink"
	"github.com/l5net/l5/internal/sys/sock"
	"github.com/l5net/l5/internal/wire"
)

const noDoorHere = "no l5net listener in this network namespace has that address"

var (
	errNoDoor = reason.ErrPlainPeer.With(noDoorHere)
	loopback4 = netip.AddrFrom4([4]byte{127, 0, 0, 1})
)

// Bind binds a socket that is about to connect.
func (*Config) Bind(socket syscall.RawConn, local *net.TCPAddr) error {
	_, err := sock.Bind(socket, local.AddrPort())
	return err
}

// Knock announces that socket is about to connect to target, or returns the
// reason why its connection will be plain. target keeps its zone.
func (c *Config) Knock(ctx context.Context, socket syscall.RawConn, target netip.AddrPort) (Knock, error) {
	if _, preferred := c.Drivers[0].(Knocker); preferred { // so even a peer on this host will be offered it
		c.Prepare()
	}
	k, err := c.knockLocally(socket, target)
	switch target = wire.Canonical(target); {
	case !errors.Is(err, errNoDoor):
		return k, err
	case c.Declares(target.Addr()):
		c.Prepare()
		return declared{c}, nil
	}
	return c.knockRemotely(ctx, socket, target)
}

// declared stands in for a knock at a declared peer.
type declared struct{ config *Config }

func (declared) Matches(netip.AddrPort) bool { return true }
func (declared) Withdraw()                   {}

func (d declared) Upgrade(ctx context.Context, tcp net.Conn, network string) handshake.Result {
	return handshake.Client(ctx, &d.config.Config, tcp, network, handshake.SideChannel{}, wire.Claim{})
}

func (c *Config) knockLocally(socket syscall.RawConn, target netip.AddrPort) (Knock, error) {
	zoned, target := target.Addr(), wire.Canonical(target)
	doors, err := dialDoors(target)
	if err != nil {
		return nil, err
	}
	k := &knock{config: c, doors: doors, target: target}
	// Only now is the socket bound. An early bind keeps its port from every
	// other connection, in TIME_WAIT too, so plain dials must not make one.
	if k.source, err = bindSource(socket, zoned); err != nil {
		k.Withdraw()
		return nil, reason.ErrSystem.IfUnexplained(err)
	}
	k.send(wire.KindKnock)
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

// A knock has a side channel to each door that may get its connection.
type knock struct {
	config         *Config
	doors          []handshake.SideChannel
	source, target netip.AddrPort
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

func (k *knock) Matches(source netip.AddrPort) bool { return k.source == source }

func (k *knock) Withdraw() {
	for _, door := range k.doors {
		door.Conn.Close(nil)
	}
}

func (k *knock) Upgrade(ctx context.Context, tcp net.Conn, network string) (r handshake.Result) {
	// The other doors stay open to the end. If the claim was a lie, the true
	// listener then finds the hello, and does not pass it on.
	defer k.Withdraw()
	several := len(k.doors) > 1
	if a := k.awaitClaim(ctx, tcp); a.err != nil {
		r = handshake.GiveUp(tcp, a.err)
	} else {
		k.doors = slices.DeleteFunc(k.doors, func(door handshake.SideChannel) bool { return door.Conn == a.door.Conn })
		r = handshake.Client(ctx, &k.config.Config, tcp, network, a.door, a.claim)
	}
	r.Retry = r.Broken && several && !errors.Is(r.Reason, handshake.ErrStalled)
	return r
}

// A doorID is an address's doors in the hands of certain processes. A restarted
// server has a new one.
type doorID struct {
	name string
	pids int32 // their sum
}

// silentDoors holds those that left a knock unanswered.
var silentDoors = expiring.Map[doorID, bool]{Lifetime: silenceMemory}

func (k *knock) doorID() doorID {
	id := doorID{name: k.doors[0].Door}
	if id.name == remoteDoor {
		id.name = k.target.String()
	}
	for _, door := range k.doors {
		if socket := door.Conn.Socket(); socket != nil {
			_, pid, _ := socket.Peer()
			id.pids += pid
		}
	}
	return id
}

// An answer is one door's claim, or why it made none.
type answer struct {
	door  handshake.SideChannel
	claim wire.Claim
	err   error
}

func (k *knock) awaitClaim(ctx context.Context, tcp net.Conn) (a answer) {
	id, wait := k.doorID(), claimTimeout
	if k.config.Strict {
		wait = handshake.ClientTimeout
	} else if silent, _ := silentDoors.Get(id); silent {
		wait = claimRetryTimeout
	}
	if only := k.doors[0]; len(k.doors) == 1 {
		only.Conn.Spin = k.config.Spin >= 0
		a = k.readAnswer(ctx, only, handshake.Within(ctx, wait))
	} else {
		a = k.firstClaim(ctx, handshake.Inband(tcp), handshake.Within(ctx, wait))
	}
	if errors.Is(a.err, os.ErrDeadlineExceeded) {
		if wait == claimTimeout && ctx.Err() == nil {
			silentDoors.Put(id, true)
		}
		a.err = reason.ErrNoAnswer.With(fmt.Sprintf("%s did not claim the connection", id.name))
	}
	return a
}

func (k *knock) readAnswer(ctx context.Context, door handshake.SideChannel, deadline time.Time) (a answer) {
	a.door = door
	f, err := door.Conn.Receive(ctx, deadline)
	switch {
	case err != nil:
		a.err = err
	case f.Kind == wire.KindDecline:
		why, err := handshake.PeerReason(f, wire.KindDecline)
		a.err = cmp.Or(err, why)
	case f.Version < wire.MinVersion || f.Version > wire.Version:
		a.err = versionReason(f.Version)
	default:
		if a.claim, a.err = wire.ParseClaim(f); a.err == nil {
			a.err = handshake.CheckOwner(door.Conn, k.target, k.source)
		}
	}
	return a
}

func versionReason(peer uint8) error {
	return reason.ErrVersion.With(fmt.Sprintf("version %d was asked for, and %d to %d are known", peer, wire.MinVersion, wire.Version))
}
