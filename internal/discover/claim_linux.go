package discover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/l5net/l5/internal/expiring"
	"github.com/l5net/l5/internal/handshake"
	"github.com/l5net/l5/internal/peering"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/spin"
	"github.com/l5net/l5/internal/sys/mono"
	"github.com/l5net/l5/internal/wire"
)

// This file is a dialer's wait for the claim of its connection.

var errUnclaimed = reason.ErrPlainPeer.With("a process that did not get the knock has the connection")

// An answer is one listener's claim, or why it made none.
type answer struct {
	slot  *peering.Slot // if it has claimed that, and so needs no handshake; err then says that it lies
	door  handshake.SideChannel
	claim wire.Claim
	err   error
}

// A doorID is an address's doors in the hands of certain processes. A restarted
// server has a new one.
type doorID struct {
	name string
	pids int32 // their sum
}

// A silence is a run of knocks that a door has left unanswered.
type silence struct {
	since  time.Duration // mono.Now at the first
	proven bool          // it has lasted claimTimeout, which a dial with a short deadline cannot show
}

var silences = expiring.Map[doorID, silence]{Lifetime: silenceMemory}

// noteSilence records that a wait which began at began has had no answer.
func noteSilence(id doorID, earlier silence, began time.Duration) {
	if since := cmp.Or(earlier.since, began); !earlier.proven {
		silences.Put(id, silence{since, mono.Now()-since >= claimTimeout})
	}
}

func (k *knock) doorID() (id doorID) {
	add := func(name string, pid int32) {
		if id.pids += pid; id.name == "" || name < id.name {
			id.name = name
		}
	}
	for _, slot := range k.slots {
		add(slot.Door, slot.PID)
	}
	for _, door := range k.doors {
		if socket := door.Conn.Socket(); socket != nil {
			_, pid, _ := socket.Peer()
			add(door.Door, pid)
		} else {
			add(k.target.String(), 0)
		}
	}
	return id
}

// patience is how long a dial waits for a listener that is not known to be silent.
func (c *Config) patience() time.Duration {
	if c.Strict {
		return handshake.ClientTimeout
	}
	return claimTimeout
}

// awaitClaim settles k's slots.
func (k *knock) awaitClaim(ctx context.Context, tcp net.Conn) (a answer) {
	id, wait := k.doorID(), k.config.patience()
	earlier, _ := silences.Get(id)
	if earlier.proven && !k.config.Strict {
		wait = claimRetryTimeout
	}
	began := mono.Now()
	a = k.firstAnswer(ctx, tcp, handshake.Within(ctx, min(wait+k.slack, handshake.ClientTimeout)))
	waitedInVain := mono.Now()-began >= wait
	won, why := handshake.Settle(k.slots)
	k.slots = nil
	// Beside a handshake, a slower one may have noted a silence meanwhile.
	if won != nil && earlier.since != 0 || won == nil && a.err == nil {
		silences.Put(id, silence{})
	}
	switch {
	case won != nil:
		if a = (answer{slot: won}); isThroughDir(won.Peering) {
			a.err = k.checkMark(won.Mark())
		}
	case a.err == nil && a.door.Conn == nil, errors.Is(a.err, errAnswered):
		a.err = cmp.Or(why, errAnswered)
	case errors.Is(a.err, os.ErrDeadlineExceeded):
		if !k.config.Strict && ctx.Err() == nil {
			noteSilence(id, earlier, began)
		}
		a.err = reason.ErrNoAnswer.With(fmt.Sprintf("%s did not claim the connection", id.name))
	case k.mark != 0 && errors.Is(a.err, reason.ErrRelayed):
		a.err = errNoneHasIt
	}
	if k.mark != 0 && a.err != nil && (errors.Is(a.err, reason.ErrUntrusted) || errors.Is(a.err, reason.ErrRelayed) || waitedInVain) {
		k.forgetDirPeerings()
	}
	return a
}

func (k *knock) firstAnswer(ctx context.Context, tcp net.Conn, deadline time.Time) answer {
	polls, one := k.config.Spin >= 0, len(k.slots)+len(k.doors) == 1
	switch {
	case one && len(k.doors) == 1:
		k.doors[0].Conn.Spin = polls
		return k.readAnswer(ctx, k.doors[0], deadline)
	case one && !k.slots[0].Accepting():
		_ = k.slots[0].Nudge() // awaitSlot tries again
	}
	if polls && len(k.slots) > 0 && spin.Briefly(func() bool { return slices.ContainsFunc(k.slots, (*peering.Slot).Claimed) }) {
		return answer{}
	}
	if one {
		return awaitSlot(ctx, k.slots[0], deadline)
	}
	return k.firstClaim(ctx, handshake.Inband(tcp), deadline)
}

// firstClaim returns the first good claim among k's doors and slots. Failing that,
// its error is a time-out if any listener was silent. It gives up if other, which
// is silent while a claim is due, has something to say.
func (k *knock) firstClaim(ctx context.Context, other handshake.Channel, deadline time.Time) answer {
	ctx, cancel := context.WithCancel(ctx)
	asked := len(k.doors) + len(k.slots)
	answers := make(chan answer, asked+1)
	var readers sync.WaitGroup
	defer readers.Wait()
	defer cancel()
	for _, door := range k.doors {
		readers.Go(func() { answers <- k.readAnswer(ctx, door, deadline) })
	}
	for _, slot := range k.slots {
		readers.Go(func() { answers <- awaitSlot(ctx, slot, deadline) })
	}
	readers.Go(func() {
		if handshake.AwaitReadable(ctx, other, deadline) == nil {
			answers <- answer{err: errUnclaimed}
		}
	})

	var failed error
	for range asked {
		a := <-answers
		if a.err == nil || errors.Is(a.err, errUnclaimed) || k.isFinal(a.err) {
			return a
		}
		// A door in another network has the least to say.
		if failed == nil || errors.Is(failed, reason.ErrRelayed) || errors.Is(a.err, os.ErrDeadlineExceeded) {
			failed = a.err
		}
	}
	return answer{err: failed}
}

// isFinal reports whether no other door's answer is worth a wait. Among siblings, only
// the one that has the connection gives these reasons. After a wrong mark, no claim counts.
func (k *knock) isFinal(why error) bool {
	return errors.Is(why, reason.ErrDisabled) || errors.Is(why, reason.ErrUnsupported) || k.mark != 0 && errors.Is(why, reason.ErrUntrusted)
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
		if a.claim, a.err = wire.ParseClaim(f); a.err == nil && isInDir(door) {
			a.err = k.checkMark(a.claim.Mark)
		} else if a.err == nil {
			a.err = handshake.CheckOwner(door.Conn, k.target, k.source)
		}
	}
	return a
}

func versionReason(peer uint8) error {
	return reason.ErrVersion.With(fmt.Sprintf("version %d was asked for, and %d to %d are known", peer, wire.MinVersion, wire.Version))
}
