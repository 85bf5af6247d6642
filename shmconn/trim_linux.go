package shmconn

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/peering"
	"github.com/l5net/l5/internal/sys/memfd"
	"github.com/l5net/l5/internal/sys/mono"
)

const (
	// keep is how much of its ring a quiet writer may leave in memory.
	keep = 8 << 10

	// A ring is trimmed after a whole period in which writes used at most half
	// of its memory. Waiting for silence would let a heartbeat hold it all.
	quietPeriod = time.Second

	// countStep spaces out a growing ring's updates of the shared budget.
	countStep = 64 << 10
)

// trimmer gives back what a burst took: the outgoing ring's pages, and this
// process's page tables for both rings, which the peer cannot reach. Its timer
// runs from a write that spreads past keep, or a read beyond the first page
// table, until each has had a quiet period.
type trimmer struct {
	// conn.mu guards these.
	out, in    []byte // the rings; in is nil once closed
	above      int    // the spread at which a write must call noteSpread
	writeBurst bool   // out awaits its quiet period
	readBurst  bool   // in does
	stalled    bool   // see the variable stalled

	// A read must not wait for conn.mu, which a write from a file holds for long.
	timerMu   sync.Mutex // guards the rest
	timer     *mono.Timer
	scheduled bool // an endPeriod is yet to look at the rings
}

// schedule has endPeriod run within a period, and reports whether that starts now.
func (c *conn) schedule() (started bool) {
	t := &c.trim
	t.timerMu.Lock()
	defer t.timerMu.Unlock()
	if t.timer == nil {
		t.timer = mono.AfterFunc(quietPeriod, c.endPeriod)
	} else if !t.scheduled {
		t.timer.Reset(quietPeriod)
	}
	started, t.scheduled = !t.scheduled, true
	return started
}

func (c *conn) noteSpread() {
	t, spread := &c.trim, c.tx.Spread()
	if spread <= keep {
		t.above = keep
		return
	}
	t.above = spread + countStep
	c.slot.Count(spread)
	if !t.writeBurst {
		t.writeBurst = true
		if c.schedule() { // a period that has begun already must not count as quiet
			c.tx.Mark()
		}
	}
}

func (c *conn) endPeriod() {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := &c.trim
	if t.in == nil {
		return
	}
	t.timerMu.Lock()
	t.scheduled = false // before TakeFarRead, so a read that it misses starts the timer
	t.timerMu.Unlock()

	hadBurst := t.readBurst
	if t.readBurst = c.rx.TakeFarRead(); hadBurst && !t.readBurst {
		memfd.DropTables(t.in)
	}
	if t.writeBurst && c.tx.Reach() > c.tx.Spread()/2 {
		c.tx.Mark()
	} else if t.writeBurst {
		c.trimNow()
		memfd.DropTables(t.out)
	}
	if t.readBurst || t.writeBurst {
		c.schedule()
	}
}

func (c *conn) trimNow() {
	t := &c.trim
	c.tx.Trim()
	t.writeBurst, t.above = false, keep
	c.slot.Count(c.tx.Spread())
	c.setStalled(c.slot.Counted() > 0)
}

// stopTrimming needs no timerMu: it holds conn.mu, and no read runs beside Close.
// What is left is the slot's to sweep.
func (c *conn) stopTrimming() {
	t := &c.trim
	if t.timer != nil {
		t.timer.Stop()
	}
	// Short connections can hand a slot on for ever, with no period ending.
	switch spread, now := c.tx.Spread(), mono.Now(); {
	case spread <= keep:
		c.slot.Count(0)
	case c.tx.Reach() > spread/2:
		c.slot.NeededAt = now
	case now-c.slot.NeededAt > quietPeriod:
		c.trimNow()
	}
	t.in, t.writeBurst = nil, false
	c.setStalled(false)
}

// stalled holds the links whose last trim found unread bytes. Their readers
// free those pages without a word and no timer runs, so they are counted again
// when the budget is about to refuse.
var stalled = struct {
	sync.Mutex
	links map[*conn]struct{}
}{links: map[*conn]struct{}{}}

func init() { budget.Buffers.Recount = recountStalled }

func (c *conn) setStalled(is bool) {
	if c.trim.stalled == is {
		return
	}
	c.trim.stalled = is
	stalled.Lock()
	defer stalled.Unlock()
	if is {
		stalled.links[c] = struct{}{}
	} else {
		delete(stalled.links, c)
	}
}

func recountStalled() {
	peering.Sweep()
	stalled.Lock()
	links := slices.Collect(maps.Keys(stalled.links))
	stalled.Unlock()
	for _, c := range links {
		if !c.mu.TryLock() { // a write, which may be waiting for a disk
			continue
		}
		if t := &c.trim; t.stalled && !t.writeBurst && c.tx.Backlog() < c.slot.Counted() {
			c.trimNow()
		}
		c.mu.Unlock()
	}
}
