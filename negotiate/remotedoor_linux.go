package negotiate

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/l5net/l5/internal/handshake"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/wire"
)

// openRemote lets the door in slot 0 take knocks from other hosts too.
func (d *door) openRemote() error {
	knocker := d.plan.knocker()
	if knocker == nil || d.address.Addr().IsLoopback() {
		return nil
	}
	d.mu.Lock()
	if d.remote == nil && !d.closed {
		d.remote = knocker.NewDoor(func(a netip.Addr) bool {
			return slices.Contains(doorNames(netip.AddrPortFrom(a, d.address.Port())), d.name)
		}, d.address.Port(), d.HasSiblings, d.admitRemote)
	}
	remote := d.remote
	d.refreshed = time.Now()
	d.unlock()
	if remote == nil {
		return nil
	}
	err := remote.Refresh()

	d.mu.Lock()
	defer d.unlock()
	if d.noRemote = nil; err != nil {
		d.noRemote = reason.ErrPlainPeer.Because(fmt.Errorf("no knock came, and none can from another host: %w", reason.ErrSystem.IfUnexplained(err)))
	}
	return err
}

// missedRemote runs for a connection from another host that had no knock. A
// device may have come since the door last looked. The caller holds d.mu.
func (d *door) missedRemote() {
	if d.remote != nil && !d.closed && time.Since(d.refreshed) > refreshEvery {
		d.refreshed = time.Now()
		d.done.Go(func() { _ = d.openRemote() })
	}
}

func (d *door) admitRemote(side handshake.Remote) {
	relays := side.Relays()
	d.mu.Lock()
	switch {
	case d.closed || relays && d.relaying >= maxRelays:
		side.Close()
	case relays:
		d.relaying++
		d.done.Go(func() {
			ch := newChannel(side)
			if err := d.relay(ch); err != nil {
				_ = ch.excuse(wire.KindDecline, failure(err))
			}
			ch.close()
			d.mu.Lock()
			d.relaying--
			d.unlock()
		})
	default:
		d.enter(side, remoteDoor)
	}
	d.unlock()
	d.changed()
}

// relay knocks at each sibling's door, and at this one, for a dialer on another
// host. Only one process can have the RDMA port. Whoever claims the connection
// then treats that dialer as a declared peer.
func (d *door) relay(ch *channel) error {
	defer ch.obey(d.ctx)()
	deadline := time.Now().Add(listenerTimeout)
	f, err := ch.receive(d.ctx, deadline)
	if err != nil {
		return err
	}
	m, err := wire.ParseKnock(f)
	switch {
	case err != nil:
		return err
	case f.Version < wire.MinVersion:
		return versionReason(f.Version)
	case !slices.Contains(doorNames(m.Target), d.name):
		return reason.ErrRelayed.With(fmt.Sprintf("%v is not the listener's address", m.Target))
	}
	if err := checkOwner(ch.side, m.Source, m.Target); err != nil {
		return err
	}
	k := &knock{plan: d.plan, source: m.Source, target: m.Target}
	if k.calls, err = callDoors(m.Target); err != nil {
		return err
	}
	defer k.Withdraw()
	k.tell(wire.KindRelay)
	if err := ch.send(wire.Bare(wire.KindSync)); err != nil {
		return err
	}
	a := k.firstClaim(d.ctx, ch.side, deadline)
	if a.err != nil {
		return a.err
	}
	if ch.send(a.claim.Frame()) == nil {
		_, _ = ch.receive(d.ctx, deadline) // the "go" counts only once it has arrived
	}
	return nil
}
