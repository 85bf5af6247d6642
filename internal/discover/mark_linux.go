package discover

import (
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/l5net/l5/internal/expiring"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/sys/sock"
	"github.com/l5net/l5/internal/wire"
)

// Between network namespaces, addresses prove nothing, and neither end can ask the kernel
// who owns the other socket. So a dialer that has found its listener in the directory
// marks its TCP connection: the ACK that it has held back gets a random hop limit, far
// above a plain client's. No application sees that, and only the process that accepts
// the connection can read it.
//
//   - A listener claims only a marked connection. So it never takes a plain client's.
//   - The claim shows the mark. So the dialer never says hello to a plain server.

const (
	// Systems start from a hop limit of 64, 128 or 255, and paths have 30 hops at most.
	lowestMark, highestMark = 129, 224

	// maxHops is how many routers there may be between two containers of one host.
	maxHops = 2
)

var (
	errCannotMark = reason.ErrUnsupported.With("between network namespaces, this socket cannot be marked, as with Multipath TCP")
	errMarkHidden = reason.ErrUnsupported.With("between network namespaces, the wrapped listener's connections need a SyscallConn method")
	errUnmarked   = reason.ErrUntrusted.With("the connection with those addresses lacks the dialer's mark in its hop limit")
	errRivals     = reason.ErrUntrusted.With("several dialers have laid claim to the connection")
	errShunned    = reason.ErrUntrusted.With("a claim through L5NET_DIR has lately shown the wrong mark for that address")
)

// shunned has the addresses whose doors in the directory are not believed. A stranger
// could guess a mark, so it gets one guess in a long time.
var shunned = expiring.Map[netip.AddrPort, bool]{Lifetime: shunMemory}

func newMark() uint8 { return lowestMark + maxHops + rand.N[uint8](highestMark-lowestMark-maxHops+1) }

// checkMark judges the mark that a claim shows.
func (k *knock) checkMark(shown uint8) error {
	if isShunned, _ := shunned.Get(k.target); isShunned {
		return errShunned
	}
	if shown < lowestMark || k.mark-shown > maxHops {
		shunned.Put(k.target, true)
		return reason.ErrUntrusted.With(fmt.Sprintf("the connection's hop limit was %d, and the claim shows %d", k.mark, shown))
	}
	return nil
}

// markOf returns the mark of an accepted connection, or why it has none.
func markOf(tcp net.Conn, addresses wire.Knock) (uint8, error) {
	switch hops, ok := sock.AckHops(tcp, addresses.Source.Addr().Is6()); {
	case !ok:
		return 0, errMarkHidden
	case hops < lowestMark || hops > highestMark:
		return 0, errUnmarked
	default:
		return hops, nil
	}
}

// markFor is markOf for a dialer that has come through the directory. Whoever has marked
// the connection has also told this door, so if only one has, that is its dialer. One
// that has given up still counts: its connection lives on, and is plain.
func (d *door) markFor(tcp net.Conn, addresses wire.Knock) (uint8, error) {
	if d.acceptKnocksFor(addresses); d.acceptErr != nil {
		return 0, reason.ErrSystem.Because(d.acceptErr)
	}
	dialers := 0
	if gone, at := d.declined.Get(addresses); gone != nil && time.Since(at) <= sock.Age(tcp) { // else its port has come round again
		dialers++
	}
	for _, k := range d.knocks {
		if k.Message == addresses {
			dialers++
		}
	}
	for _, a := range d.peerings.Find(addresses) {
		if !a.NeedsHello() && a.Covers(addresses) {
			dialers++
		}
	}
	if dialers > 1 {
		return 0, errRivals
	}
	return markOf(tcp, addresses)
}

// declineInDir declines all who have named a connection through the directory, so that
// none is left to pass for its only dialer.
func (d *door) declineInDir(addresses wire.Knock, why error) {
	d.noteDeclined(addresses, why)
	d.knocks = slices.DeleteFunc(d.knocks, func(k *pendingKnock) bool {
		found := k.Message == addresses && k.File != nil
		if found {
			k.Conn.Close(why)
		}
		return found
	})
	for _, a := range d.peerings.Find(addresses) {
		if isThroughDir(a.Peering) {
			a.Decline(why)
		}
	}
}
