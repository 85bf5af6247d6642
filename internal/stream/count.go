package stream

import (
	"sync"
	"sync/atomic"

	"github.com/l5net/l5/internal/link"
)

// A side counts its bytes under the lock that it holds anyway, and adds them to
// the process's totals when it sleeps, closes, or has this many. An atomic add
// for each call would show in a round trip.
const publishStep = 64 << 10

var moved [link.Transports][2]atomic.Int64

var living = struct {
	sync.Mutex
	states map[*state]struct{}
}{states: map[*state]struct{}{}}

func (s *state) setLiving(alive bool) {
	living.Lock()
	defer living.Unlock()
	if alive {
		living.states[s] = struct{}{}
	} else {
		delete(living.states, s)
	}
	if len(living.states) == 0 {
		closeIdle()
	}
}

// count and publish need d.mu.
func (d *side) count(n int) {
	if d.unpublished += n; d.unpublished >= publishStep {
		d.publish()
	}
}

func (d *side) publish() {
	if d.unpublished > 0 {
		moved[d.s.transport][d.dir].Add(int64(d.unpublished))
		d.unpublished = 0
	}
}

// A Tally is one transport's connections that are open, and its bytes so far.
type Tally struct{ Open, Read, Written int64 }

// Tallies returns each transport's tally. It can lag by publishStep for each
// call that is running.
func Tallies() (all [link.Transports]Tally) {
	living.Lock()
	defer living.Unlock()
	for s := range living.states {
		all[s.transport].Open++
		for _, d := range [...]*side{&s.rd, &s.wr} {
			if d.mu.TryLock() {
				d.publish()
				d.mu.Unlock()
			}
		}
	}
	for t := range all {
		all[t].Read, all[t].Written = moved[t][link.Read].Load(), moved[t][link.Write].Load()
	}
	return all
}
