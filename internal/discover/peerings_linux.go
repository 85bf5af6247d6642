package discover

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/l5net/l5/internal/expiring"
	"github.com/l5net/l5/internal/handshake"
	"github.com/l5net/l5/internal/peering"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/sys/netlink"
	"github.com/l5net/l5/internal/sys/sock"
	"github.com/l5net/l5/internal/wire"
)

// A dialer that has a peering with a door announces its connection there, in the
// place of a knock. Dials that would make the same peering wait for the first.

var errNoContact = reason.ErrNoAnswer.With("an earlier dial's handshake with the listener has not finished")

// dialed holds this process's peerings with listeners.
var dialed peering.Set

// contacts has a channel for each first contact that is under way, closed as it ends.
var contacts = struct {
	sync.Mutex
	running map[peering.Key]chan struct{}
}{running: map[peering.Key]chan struct{}{}}

// barren holds the keys whose last contact made no peering. Nobody waits for the next.
var barren = expiring.Map[peering.Key, bool]{Lifetime: silenceMemory}

// home returns where the peerings for a dial from socket to target are kept.
func (c *Config) home(socket syscall.RawConn, target netip.AddrPort) peering.Origin {
	if c.Resumer() == nil {
		return peering.Origin{}
	}
	key := peering.Key{Namespace: sock.Namespace(socket), User: uint32(os.Geteuid()), Target: target, Dir: c.Dir}
	for i, d := range c.Drivers {
		key.Transports[i] = d.Traits().Transport
	}
	return peering.Origin{Set: &dialed, Key: key}
}

// findPeerings fills in k.known, with one peering for each door.
func (k *knock) findPeerings() {
	for _, p := range dialed.Members(k.home.Key) {
		if p.Door != "" && slices.ContainsFunc(k.known, func(q *peering.Peering) bool { return q.Door == p.Door }) {
			continue
		}
		if usable, alone := p.Usable(); usable {
			k.known, k.alone = append(k.known, p), alone && len(k.known) == 0
		}
	}
}

func hasDoor(p *peering.Peering) bool { return p.Door != "" }

// checkTarget notices an address that has moved to another host since first contact.
func (k *knock) checkTarget() error {
	if k.mark != 0 || fromThisHost(wire.Knock{Source: k.source, Target: k.target}) {
		return nil
	}
	_, err := localSource(k.zoned.Addr())
	if errors.Is(err, errNoDoor) {
		for _, p := range k.known {
			p.Forget()
		}
	}
	return err
}

// forgetDirPeerings is for a dial that they have failed. The address may have moved to
// another namespace, which only a new first contact would find.
func (k *knock) forgetDirPeerings() {
	for _, p := range dialed.Members(k.home.Key) {
		if isThroughDir(p) {
			p.Forget()
		}
	}
}

// announce moves each known peering that can do without a hello to k.slots. None
// can for a socket that is merely bound, since its connect may yet fail.
func (k *knock) announce() {
	addresses := wire.Knock{Source: k.source, Target: k.target}
	k.known = slices.DeleteFunc(k.known, func(p *peering.Peering) bool {
		if k.held == nil || !hasDoor(p) || !p.Covers(addresses) || !ownsPort(p, k.target) {
			return false
		}
		slot, err := p.Announce(addresses, false)
		if err == nil {
			k.slots = append(k.slots, slot)
		}
		return err == nil
	})
}

// ownsPort keeps a listener of another user from claiming connections after it has
// given its port up. In another network namespace, the mark does that.
func ownsPort(p *peering.Peering, target netip.AddrPort) bool {
	if handshake.Trusts(p.UID) || isThroughDir(p) {
		return true
	}
	owner, err := netlink.ListenerOwner(target)
	return err == nil && owner == p.UID
}

func (k *knock) announcedAt(door string) bool {
	return slices.ContainsFunc(k.slots, func(s *peering.Slot) bool { return s.Door == door })
}

// awaitSlot waits for the listener's answer, and nudges one that is slow to give it.
func awaitSlot(ctx context.Context, slot *peering.Slot, deadline time.Time) answer {
	if soon := time.Now().Add(nudgeAfter); soon.Before(deadline) {
		slot.Await(ctx, soon)
	}
	if ctx.Err() == nil {
		if err := slot.Nudge(); err != nil {
			return answer{err: err}
		}
		slot.Await(ctx, deadline)
	}
	switch {
	case slot.Claimed():
		return answer{}
	case slot.Answered():
		return answer{err: cmp.Or(slot.Declined(), errAnswered)}
	}
	return answer{err: os.ErrDeadlineExceeded}
}

// errAnswered stands for the reason that settling the slot will give.
var errAnswered = reason.ErrHandshake.With("the listener did not claim its slot")

// otherContact returns the first contact that k has to wait for, or nil. With
// begin set, k's own then becomes the one that others wait for, unless one that
// has just ended leaves it a peering in k.known.
func (k *knock) otherContact(begin bool) <-chan struct{} {
	key := k.home.Key
	if k.home.Set == nil || len(k.known) > 0 {
		return nil
	}
	contacts.Lock()
	defer contacts.Unlock()
	if other := contacts.running[key]; other != nil || !begin {
		return other
	}
	if k.findPeerings(); len(k.known) > 0 {
		return nil
	}
	if none, _ := barren.Get(key); !none {
		k.contact = make(chan struct{})
		contacts.running[key] = k.contact
	}
	return nil
}

func (k *knock) endContact() {
	if k.contact == nil {
		return
	}
	barren.Put(k.home.Key, len(dialed.Members(k.home.Key)) == 0)
	contacts.Lock()
	defer contacts.Unlock()
	delete(contacts.running, k.home.Key)
	close(k.contact)
	k.contact = nil
}

func awaitContact(ctx context.Context, other <-chan struct{}, deadline time.Time) error {
	select {
	case <-other:
		return nil
	case <-ctx.Done():
	case <-time.After(time.Until(deadline)):
	}
	return errNoContact
}
