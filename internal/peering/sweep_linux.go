package peering

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/ledger"
	"github.com/l5net/l5/internal/sys/mono"
)

const (
	// linger is how long a peering is kept for the next dial, and sweepEvery how
	// much longer at most.
	linger     = time.Second
	sweepEvery = linger / 4

	// grace is how long a listener keeps a retired peering for announcements alone.
	// No honest dialer waits that long.
	grace = 6 * time.Second

	// neighbours is how many of a listener's newest peerings dropDeadNeighbours looks at.
	neighbours = 16
)

// lingerers are the peerings whose sweeper is due.
var lingerers = struct {
	sync.Mutex
	all map[*Peering]struct{}
}{all: map[*Peering]struct{}{}}

func init() {
	budget.Descriptors.Recount, budget.Mappings.Recount, budget.AddressSpace.Recount = Sweep, Sweep, Sweep
}

// Sweep gives up at once what is being kept for later dials. A budget can call it under
// a pool's lock. That is safe, since it locks only the pools of peerings with no connection.
func Sweep() {
	lingerers.Lock()
	all := slices.Collect(maps.Keys(lingerers.all))
	lingerers.Unlock()
	for _, p := range all {
		if p.mu.TryLock() { // the caller may be opening one of its slots
			p.sweep(0)
			p.mu.Unlock()
		}
	}
	ledger.Sweep()
}

// settleDown follows a change that may have left something unused. Like the rest
// of this file, it needs p.mu.
func (p *Peering) settleDown() {
	if p.open == 0 && (p.bell.dead.Load() || p.isRetired()) {
		p.sweep(0)
	} else if !p.lingering {
		p.sweepIn(linger)
		p.dropDeadNeighbours()
	}
}

// dropDeadNeighbours keeps a stream of short-lived dialers from leaving a second's
// worth of peerings behind. Nobody waits at an unused one to see its hang-up.
func (p *Peering) dropDeadNeighbours() {
	if p.end != listener {
		return
	}
	members := p.Set.Members(p.Key)
	for _, q := range members[max(len(members)-neighbours, 0):] {
		if q.mu.TryLock() { // never p's
			if q.open == 0 && !q.closed && q.HungUp() {
				q.sweep(0)
			}
			q.mu.Unlock()
		}
	}
}

// sweepIn sets the sweeper, or stops it for 0.
func (p *Peering) sweepIn(wait time.Duration) {
	switch {
	case wait == 0 && p.lingering:
		p.sweeper.Stop()
	case wait != 0:
		p.sweeper = mono.Rearm(p.sweeper, wait, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.sweep(linger)
		})
	}
	lingerers.Lock()
	defer lingerers.Unlock()
	if p.lingering = wait != 0; p.lingering {
		lingerers.all[p] = struct{}{}
	} else {
		delete(lingerers.all, p)
	}
}

// sweep forgets the slots that were released at least age ago, and closes the
// peering if that leaves it nothing.
func (p *Peering) sweep(age time.Duration) {
	if p.closed {
		return
	}
	now, next := mono.Now(), time.Duration(0)
	for _, s := range p.bell.slots {
		if s == nil || !s.kept {
			continue
		}
		if s.kept = now-s.since < age; s.kept {
			next = sweepEvery
		} else if p.end == dialer {
			p.header.announced.clear(s.index)
		}
	}
	switch {
	case p.open > 0 || next != 0:
	case p.hasUnread(): // like TCP for a closed socket, it has to keep looking
		next = linger
	case p.end == listener && p.awaited(now):
		next = sweepEvery
	default:
		p.close()
	}
	p.sweepIn(next)
}

// awaited retires a listener's peering, and reports whether a dial still counts on
// it. The dialer announces and then looks for retirement, so one sees the other.
func (p *Peering) awaited(now time.Duration) bool {
	p.markRetired()
	return now-p.retiredAt < grace && p.hasAnnouncement() && !p.HungUp()
}

func (p *Peering) markRetired() {
	if p.retiredAt == 0 {
		p.retiredAt = mono.Now()
		p.header.retired.Store(1)
	}
}

func (p *Peering) isRetired() bool { return p.retiredAt != 0 || p.header.retired.Load() != 0 }
