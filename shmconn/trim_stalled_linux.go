package shmconn

import (
	"maps"
	"slices"
	"sync"

	"github.com/l5net/l5/internal/budget"
)

// stalled holds the links whose last trim found unread bytes. Their readers
// free those pages without a word and no timer runs, so they are counted again
// when the budget is about to refuse.
var stalled = struct {
	sync.Mutex
	links map[*conn]struct{}
}{links: map[*conn]struct{}{}}

func init() { budget.RingBytes.RecountWith(recountStalled) }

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
	stalled.Lock()
	links := slices.Collect(maps.Keys(stalled.links))
	stalled.Unlock()
	for _, c := range links {
		if !c.mu.TryLock() { // a write, which may be waiting for a disk
			continue
		}
		if t := &c.trim; t.stalled && !t.writeBurst && c.tx.Backlog() < t.counted {
			c.trimNow()
		}
		c.mu.Unlock()
	}
}
