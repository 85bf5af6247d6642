package stream

import (
	"sync"
	"sync/atomic"

	"github.com/l5net/l5/internal/link"
)

// A direction counts its bytes under the lock that it holds anyway, and adds them
// to the process's totals when it sleeps, closes, or has this many. An atomic
// add for each call would show in a round trip.
const publishStep = 64 << 10

var moved [link.Transports][2]atomic.Int64

var openConns = struct {
	sync.Mutex
	states map[*state]struct{}
}{states: map[*state]struct{}{}}

func (s *state) setOpen(open bool) {
	openConns.Lock()
	defer openConns.Unlock()
	if open {
		openConns.states[s] = struct{}{}
	} else {
		delete(openConns.states, s)
	}
	if len(openConns.states) == 0 {
		closeIdle()
	}
}

// count and publish need h.mu.
func (h *halfConn) count(n int) {
	h.total.Add(n)
	if h.unpublished += n; h.unpublished >= publishStep {
		h.publish()
	}
}

func (h *halfConn) publish() {
	if h.unpublished > 0 {
		moved[h.s.transport][h.dir].Add(int64(h.unpublished))
		h.unpublished = 0
	}
}

// A Tally is one transport's connections that are open, and its bytes so far.
type Tally struct{ Open, Read, Written int64 }

// Tallies returns each transport's tally. It can lag by publishStep for each
// call that is running.
func Tallies() (all [link.Transports]Tally) {
	openConns.Lock()
	defer openConns.Unlock()
	for s := range openConns.states {
		all[s.transport].Open++
		for _, h := range [...]*halfConn{&s.rd, &s.wr} {
			if h.mu.TryLock() {
				h.publish()
				h.mu.Unlock()
			}
		}
	}
	for t := range all {
		all[t].Read, all[t].Written = moved[t][link.Read].Load(), moved[t][link.Write].Load()
	}
	return all
}
