package discover

import (
	"cmp"
	"net"
	"time"

	"github.com/l5net/l5/internal/handshake"
	"github.com/l5net/l5/internal/peering"
	"github.com/l5net/l5/internal/sys/sock"
	"github.com/l5net/l5/internal/wire"
)

// A dialer that has a peering announces its connection there, and does not knock.
// That wakes nobody. So if no Accept takes the connection, the dialer connects to
// the door and hangs up, and the announcements then count as pending knocks do.

func (d *door) Claim(tcp net.Conn, addresses wire.Knock, ahead bool) (slot *peering.Slot, why error) {
	for _, a := range d.peerings.Find(addresses) {
		switch {
		case a.NeedsHello(), !a.Covers(addresses):
		case a.Withdrawn() || a.HungUp():
			why = peering.ErrWithdrawn
		case isAnothers(tcp, addresses):
			return nil, why
		default:
			if why = d.whyNot(&a, tcp, addresses); why != nil {
				a.Decline(why)
			} else if slot, why = a.Claim(ahead); slot != nil {
				return slot, nil
			}
			if isThroughDir(a.Peering) {
				d.declineInDir(addresses, why)
				return nil, why
			}
		}
	}
	return nil, why
}

// isAnothers reports whether tcp cannot be the connection of a dialer that still
// waits. That one is alive, and has sent nothing.
func isAnothers(tcp net.Conn, addresses wire.Knock) bool {
	if bare, ok := tcp.(*net.TCPConn); ok {
		return sock.Readable(bare)
	}
	return handshake.IsDead(tcp, addresses)
}

// whyNot also gives a its mark.
func (d *door) whyNot(a *peering.Announcement, tcp net.Conn, addresses wire.Knock) (why error) {
	switch {
	case handshake.IsLayer(tcp):
		why = handshake.ErrLayer
	case isThroughDir(a.Peering):
		a.Mark, why = d.markFor(tcp, addresses)
	default:
		why = handshake.CheckUser(a.UID, addresses.Source, addresses.Target)
	}
	return cmp.Or(why, d.config.Refuses(d.refusal))
}

// isNudged reports whether a dialer that has nudged the door may still wait.
func (d *door) isNudged() bool {
	if !d.nudged.IsZero() && (time.Since(d.nudged) > handshake.ServerTimeout || !d.peerings.Pending()) {
		d.nudged = time.Time{}
	}
	return !d.nudged.IsZero()
}
