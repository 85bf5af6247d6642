package shmconn

import (
	"time"

	"github.com/l5net/l5/internal/budget"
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

// trimmer gives a burst's pages back. Its timer runs only from a write that
// spreads past keep until the first quiet period. conn.mu guards it.
type trimmer struct {
	above   int // the spread at which a write must call noteSpread
	counted int // this ring's part of budget.RingBytes
	timer   *mono.Timer
	running bool
	stalled bool   // see the variable stalled
	data    []byte // the ring that this end writes

	incoming sweeper // has its own lock
}

func (c *conn) noteSpread() {
	t, spread := &c.trim, c.tx.Spread()
	if spread <= keep {
		t.above = keep
		return
	}
	t.above = spread + countStep
	t.count(spread)
	if !t.running {
		c.startPeriod()
	}
}

func (t *trimmer) count(bytes int) {
	budget.RingBytes.Add(int64(bytes - t.counted))
	t.counted = bytes
}

func (c *conn) startPeriod() {
	t := &c.trim
	t.running = true
	c.tx.Mark()
	if t.timer == nil {
		t.timer = mono.AfterFunc(quietPeriod, c.endPeriod)
	} else {
		t.timer.Reset(quietPeriod)
	}
}

func (c *conn) endPeriod() {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch t := &c.trim; {
	case !t.running: // closed meanwhile
	case c.tx.Reach() > c.tx.Spread()/2:
		c.startPeriod()
	default:
		c.trimNow()
		memfd.DropTables(t.data)
	}
}

func (c *conn) trimNow() {
	t := &c.trim
	c.tx.Trim()
	t.running, t.above = false, keep
	t.count(c.tx.Spread())
	c.setStalled(t.counted > 0)
}

func (c *conn) stopTrimming() {
	t := &c.trim
	if t.running {
		t.running = false
		t.timer.Stop()
		// A peer that stays open keeps the file alive, and only we can trim.
		if gone, _ := c.peerGone(); !gone {
			c.tx.Trim()
		}
	}
	t.count(0)
	c.setStalled(false)
	t.incoming.stop()
}
