package discover

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"syscall"
	"time"

	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/sys/netlink"
	"github.com/l5net/l5/internal/sys/sock"
	"github.com/l5net/l5/internal/wire"
)

// This file is a door's part in the shared directory: a socket file for each address
// at which other network namespaces can reach its listener.

var (
	errElsewhere = reason.ErrRelayed.With("the listener has no connection with those addresses: they are translated, or it is in another network")
	errOnlyMark  = reason.ErrRelayed.With("the dialer uses l5net, but has knocked with other addresses, or at another door")

	errNoKnockInDir = reason.ErrPlainPeer.Because(fmt.Errorf(
		"no knock came, so the client is plain or on another host, or %w, as with a cluster IP or a published port", reason.ErrRelayed))
)

// A publication is the last attempt to make the file for one address.
type publication struct {
	namedSocket // zero if it failed
	failure     error
	checked     time.Time
}

// publishAll publishes the addresses that are there at the start.
func (d *door) publishAll() {
	addresses := []netlink.Address{{Prefix: netip.PrefixFrom(d.address.Addr(), 0)}}
	if d.address.Addr().IsUnspecified() {
		addresses, _ = netlink.Addresses() // each gets another chance with its first connection
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.published = map[netip.Addr]*publication{}
	for _, a := range addresses {
		if len(d.published) < maxPublishedAhead {
			d.publish(a.Prefix.Addr())
		}
	}
}

// publish makes the file for a, unless it is there or was looked for just now. It also
// runs for each connection that has no peering, since addresses come and files are deleted.
func (d *door) publish(a netip.Addr) {
	p, target := d.published[a], netip.AddrPortFrom(a, d.address.Port())
	switch {
	case p == nil && d.published != nil && len(d.published) < maxPublished && a.IsGlobalUnicast() && d.serves(target):
		p = new(publication)
		d.published[a] = p
	case p == nil || time.Since(p.checked) < refreshEvery:
		return
	}
	if p.checked = time.Now(); d.closed() || p.file != nil && p.file.Exists() {
		return
	}
	if old := p.namedSocket; old.file != nil {
		d.goroutines.Go(func() { unpublish(old) })
	}
	if p.namedSocket, p.failure = d.config.newFile(target); p.failure == nil {
		d.serve(p.namedSocket)
	}
	d.tellPeerings()
}

func (c *Config) newFile(target netip.AddrPort) (namedSocket, error) {
	if err := budget.Descriptors.Take(1); err != nil {
		return namedSocket{}, err
	}
	socket, file, err := sock.Dir(c.Dir).Publish(target)
	if err != nil {
		budget.Descriptors.Add(-1)
		return namedSocket{}, c.DirReason(err)
	}
	return namedSocket{socket, file.ID(), &file}, nil
}

// unpublish waits for a goroutine that may be waiting for the listener's lock.
func unpublish(s namedSocket) {
	s.file.Remove()
	s.Close()
	budget.Descriptors.Add(-1)
}

// files returns the sockets in the directory.
func (d *door) files() (all []namedSocket) {
	for _, p := range d.published {
		if p.file != nil {
			all = append(all, p.namedSocket)
		}
	}
	return all
}

// acceptKnocksFor takes in the knocks at the file for a connection's target, and at also.
func (d *door) acceptKnocksFor(addresses wire.Knock, also ...namedSocket) {
	if p := d.published[addresses.Target.Addr()]; p != nil && p.file != nil {
		also = append(slices.Clip(also), p.namedSocket)
	}
	d.acceptKnocksAt(also...)
}

// isElsewhere reports whether a knock's connection is known not to have come to this
// namespace. Its dialer has connected, so the kernel would have it half-open at least.
func isElsewhere(k wire.Knock) bool {
	_, err := netlink.Owner(k.Target, k.Source)
	return errors.Is(err, syscall.ENOENT) && netlink.Listening(k.Target) == nil
}

// whyNotInDir returns what the directory has to do with a connection's lack of a knock, or nil.
func (d *door) whyNotInDir(tcp net.Conn, addresses wire.Knock) error {
	p := d.published[addresses.Target.Addr()]
	if p == nil {
		return nil
	}
	if _, unmarked := markOf(tcp, addresses); unmarked == nil {
		return errOnlyMark
	}
	return p.failure
}
