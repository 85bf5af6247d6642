package discover

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/l5net/l5/internal/handshake"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/wire"
)

// refreshRemote lets the door at index 0 take knocks from other hosts too, on each
// device that is there now.
func (d *door) refreshRemote() error {
	knocker := d.config.knocker()
	if knocker == nil || d.address.Addr().IsLoopback() {
		return nil
	}
	serves := func(a netip.Addr) bool { return d.serves(netip.AddrPortFrom(a, d.address.Port())) }
	relays := func() bool {
		d.mu.Lock()
		defer d.mu.Unlock()
		return d.HasSiblings()
	}
	d.mu.Lock()
	if d.remote == nil && !d.closed() {
		d.remote = knocker.NewDoor(DoorConfig{
			Port: d.address.Port(), Serves: serves, Relays: relays, Admit: d.addRemote,
			Changed: func() { _ = d.refreshRemote() }, // it is kept as a reason
		})
	}
	remote := d.remote
	d.refreshed = time.Now()
	d.mu.Unlock()
	if remote == nil {
		return nil
	}
	err := remote.Refresh()

	d.mu.Lock()
	defer d.mu.Unlock()
	if d.noRemote = nil; err != nil {
		d.noRemote = reason.And(d.noKnock(), "none can come from another host", reason.ErrSystem.IfUnexplained(err))
	}
	return err
}

func (d *door) serves(target netip.AddrPort) bool { return slices.Contains(doorNames(target), d.name) }

// refreshRemoteSoon runs for a connection from another host that had no knock. A
// device may have come since the door last looked. The caller holds d.mu.
func (d *door) refreshRemoteSoon() {
	if d.remote != nil && !d.closed() && time.Since(d.refreshed) > refreshEvery {
		d.refreshed = time.Now()
		d.goroutines.Go(func() { _ = d.refreshRemote() })
	}
}

func (d *door) addRemote(side handshake.Remote) {
	relays := side.Relays()
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case d.closed() || relays && d.relaying >= maxRelays:
		side.Close()
	case relays:
		d.relaying++
		d.goroutines.Go(func() {
			c := handshake.NewConn(side)
			why := d.relay(c)
			if why != nil {
				why = handshake.ReasonFor(why)
			}
			c.Close(why)
			d.mu.Lock()
			defer d.mu.Unlock()
			d.relaying--
		})
	default:
		d.add(side, namedSocket{name: remoteDoor})
		d.scheduleReaper()
	}
}

// relay knocks at each sibling's door, and at this one, for a dialer on another
// host, since only one process can have the address's remote door. Whoever claims
// the connection then treats that dialer as a declared peer.
func (d *door) relay(c *handshake.Conn) error {
	deadline := time.Now().Add(handshake.ServerTimeout)
	f, err := c.Receive(d.ctx, deadline)
	if err != nil {
		return err
	}
	m, err := wire.ParseKnock(f)
	switch {
	case err != nil:
		return err
	case f.Version < wire.MinVersion:
		return versionReason(f.Version)
	case !d.serves(m.Target):
		return reason.ErrRelayed.With(fmt.Sprintf("%v is not the listener's address", m.Target))
	}
	if err := handshake.CheckOwner(c, m.Source, m.Target); err != nil {
		return err
	}
	k := &knock{config: d.config, source: m.Source, target: m.Target}
	if k.doors, err = dialDoors(m.Target, k.announcedAt); err != nil {
		return err
	}
	defer k.Withdraw()
	k.send(wire.KindRelay)
	if err := c.Send(wire.Bare(wire.KindSync)); err != nil {
		return err
	}
	a := k.firstClaim(d.ctx, c.Channel, deadline)
	if a.err == nil && c.Send(a.claim.Frame()) == nil {
		_, _ = c.Receive(d.ctx, deadline) // the "go" counts only once it has arrived
	}
	return a.err
}
