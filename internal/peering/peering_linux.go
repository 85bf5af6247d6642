package peering

import (
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/pool"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/sys/memfd"
	"github.com/l5net/l5/internal/sys/mono"
	"github.com/l5net/l5/internal/sys/sock"
	"github.com/l5net/l5/internal/wire"
)

const (
	// RingSize is how much each slot adds to each pool: link.MaxDepth, and what its
	// chunks can waste. A dialer joins other sizes too, so that it can change.
	RingSize    = 6 << 20
	maxRingSize = 64 << 20

	// descriptors is how many a peering holds: its socket and its file.
	descriptors = 2
)

// An Origin is what the first contact has found out, for the later connections.
type Origin struct {
	Set     *Set        // which the peering joins; may be nil
	Key     Key         // its place there
	ID      wire.Secret // its name in a hello
	Door    string      // where the dialer knocked, or "" between declared peers
	File    *sock.File  // that door, if it is in the shared directory
	Source  netip.Addr  // the dialer's
	Skipped [link.Transports]error
}

// Covers reports whether the peering may announce a connection. Between network
// namespaces, only first contact has shown which address is the dialer's.
func (o *Origin) Covers(addresses wire.Knock) bool {
	return o.File == nil || o.Source == addresses.Source.Addr()
}

// A Peering is one end's part. Its table may be touched through an open slot, with
// mu held unless it is closed, or with the lock of a Set that has it.
type Peering struct {
	Origin
	UID uint32 // the peer's, at first contact
	PID int32

	end     end
	segment wire.Segment
	header  *header
	bell    bell
	memory

	mu     sync.Mutex
	inUse  [MaxSlots / 64]uint64 // the slots that this end has open
	open   int                   // how many
	closed bool

	sweeper   *mono.Timer
	lingering bool          // the sweeper is due
	retiredAt time.Duration // at the listener; 0 until then

	nudgedAt  time.Duration // at the dialer: see Slot.Nudge
	accepting bool          // likewise
}

// Offer makes a listener's peering on socket, and returns its first slot. The
// handshake keeps socket until Commit.
func Offer(socket *sock.Unix, o Origin) (*Slot, error) {
	segment := wire.Segment{RingSize: RingSize, Slots: MaxSlots}
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_FSIZE, &limit) // it counts holes too
	for segment.Slots > 1 && uint64(fileSize(segment)) > limit.Cur {
		segment.Slots /= 2
	}
	file, err := memfd.Create(fileSize(segment))
	if err != nil {
		return nil, err
	}
	first, err := start(listener, socket, o, segment, file)
	if err != nil {
		_ = unix.Close(file)
		return nil, err
	}
	first.record.state.Store(dialerHolds | listenerHolds | claimed)
	// The dialer may announce its next connection before its commit has been read.
	o.Set.add(first.Peering)
	return first, nil
}

// Join is Offer for the dialer. It takes file over, unless it fails.
func Join(socket *sock.Unix, o Origin, segment wire.Segment, file int) (*Slot, error) {
	switch size := segment.RingSize; {
	case size == 0 || size > maxRingSize || size%pool.RegionSize != 0:
		return nil, reason.ErrHandshake.With(fmt.Sprintf("a ring of %d bytes was offered", size))
	case segment.Slots == 0 || segment.Slots > MaxSlots:
		return nil, reason.ErrHandshake.With(fmt.Sprintf("%d slots were offered", segment.Slots))
	case file == sock.NoFD:
		return nil, reason.ErrSystem.With("the shared memory's descriptor did not arrive, as when too many files are open")
	}
	if err := memfd.Check(file, fileSize(segment)); errors.Is(err, memfd.ErrUnsafe) {
		return nil, reason.ErrHandshake.Because(err)
	} else if err != nil {
		return nil, err
	}
	return start(dialer, socket, o, segment, file)
}

func start(e end, socket *sock.Unix, o Origin, segment wire.Segment, file int) (first *Slot, err error) {
	p := &Peering{Origin: o, end: e, segment: segment}
	if p.UID, p.PID, err = socket.Peer(); err != nil {
		return nil, err
	}
	if err := budget.Descriptors.Take(descriptors); err != nil {
		return nil, err
	}
	if err = p.mapFile(file); err == nil {
		p.bell.init(socket, &p.header.inboxes[e], &p.header.inboxes[e.other()])
		if first, err = p.prepare(0); err == nil {
			p.markOpen(first)
			budget.Watch(p)
			return first, nil
		}
		p.unmapFile()
	}
	budget.Descriptors.Add(-descriptors)
	return nil, err
}

// Terms returns what the dialer needs to join. The peering keeps file.
func (p *Peering) Terms() (segment wire.Segment, file int) { return p.segment, p.file }

// Commit takes the socket over from the handshake.
func (p *Peering) Commit() {
	p.bell.takeOver()
	if p.end == dialer {
		p.Set.add(p)
	}
}

// Disown ends the peering of a first slot that will not be committed, and leaves
// the socket to the handshake. A peer that has just committed sees a reset.
func (s *Slot) Disown() {
	s.Set.remove(s.Peering)
	s.mu.Lock()
	s.freed = true // the peer may be alive, and writing
	s.mu.Unlock()
	s.bell.die()
	s.Abort()
}

// close needs p.mu, and that no slot is open.
func (p *Peering) close() {
	p.closed = true
	p.Set.remove(p)
	p.bell.close()
	budget.Forget(p)
	p.unmapFile()
	_ = unix.Close(p.file)
	budget.Descriptors.Add(-descriptors)
}

// HungUp reports whether the peer has died, or has closed the peering.
func (p *Peering) HungUp() bool {
	p.bell.probe()
	return p.bell.dead.Load()
}

// Dead reports whether the peer is known to have gone, or has been cut off.
func (p *Peering) Dead() bool { return p.bell.dead.Load() }

// Flooded reports whether it was cut off. That shows before Dead does.
func (p *Peering) Flooded() bool { return p.bell.flooded.Load() }

// Moved notes that bytes were read or written, so the peer's rings were honest.
func (p *Peering) Moved() { p.bell.moved() }
