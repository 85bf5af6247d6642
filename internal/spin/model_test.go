package spin

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/l5net/l5/internal/test/interleave"
)

// model is a poll group, as join, sweep and leave see it. Sets of threads are bit masks.
type model struct {
	waiters        int
	locked         bool
	inbox, parked  int
	done, promoted int // the outcomes sent
	first          int // whom join made the poller
	pollers        int
	noSuccessor    bool // leave found no parked waiter to promote
}

type step = interleave.Step[model]

func lock(m *model, _ int) int {
	if m.locked {
		return interleave.Blocked
	}
	m.locked = true
	return interleave.Next
}

// do is a step that always goes on to the next.
func do(f func(m *model, self int)) step {
	return func(m *model, t int) int {
		f(m, 1<<t)
		return interleave.Next
	}
}

var order = []string{
	"lock", "count", "enlist", "unlock", "park", "poll",
	"sweep", "uncount swept",
	"resign", "leave alone", "lock to collect", "collect", "unlock after", "uncount self", "promote",
}

var steps = map[string]step{
	"lock": lock,
	"count": do(func(m *model, self int) {
		if m.waiters++; m.waiters == 1 {
			m.first |= self
		}
	}),
	"enlist": do(func(m *model, self int) { m.inbox |= self &^ m.first }),
	"unlock": do(func(m *model, _ int) { m.locked = false }),
	"park": func(m *model, t int) int {
		switch self := 1 << t; {
		case (m.first|m.promoted)&self != 0:
			return interleave.Next
		case m.done&self != 0:
			return interleave.Done
		}
		return interleave.Blocked
	},
	"poll": do(func(m *model, _ int) { m.pollers++ }),
	// Thread 2's condition is the one that comes true.
	"sweep": func(m *model, _ int) int {
		if m.parked&4 == 0 {
			return 2
		}
		m.parked, m.done = m.parked&^4, m.done|4
		return interleave.Next
	},
	"uncount swept": do(func(m *model, _ int) { m.waiters-- }),
	"resign":        do(func(m *model, _ int) { m.pollers-- }),
	"leave alone": func(m *model, _ int) int {
		if m.waiters != 1 {
			return interleave.Next
		}
		m.waiters = 0
		return interleave.Done
	},
	"lock to collect": lock,
	"collect":         do(func(m *model, _ int) { m.parked, m.inbox = m.parked|m.inbox, 0 }),
	"unlock after":    do(func(m *model, _ int) { m.locked = false }),
	"uncount self":    do(func(m *model, _ int) { m.waiters-- }),
	"promote": do(func(m *model, _ int) {
		successor := m.parked & -m.parked
		m.parked, m.promoted, m.noSuccessor = m.parked&^successor, m.promoted|successor, successor == 0
	}),
}

// fails reports whether four waiters can end up with two pollers, or with a
// parked waiter that nobody polls for. The last one takes join's fast path if it can.
func fails(order []string, steps map[string]step) bool {
	var slow []step
	for _, name := range order {
		slow = append(slow, steps[name])
	}
	fast := append([]step{func(m *model, _ int) int {
		if m.waiters != 0 {
			return interleave.Next
		}
		m.waiters = 1
		return 1 + slices.Index(order, "poll")
	}}, slow...)
	return interleave.Finds(func(m model) bool { return m.pollers > 1 || m.noSuccessor }, slow, slow, slow, fast)
}

func TestHandOverInEveryOrder(t *testing.T) {
	assert.False(t, fails(order, steps))

	for _, name := range order {
		if name == "poll" || name == "sweep" {
			continue // one only counts, and the other may never happen
		}
		without := maps.Clone(steps)
		without[name] = do(func(*model, int) {})
		assert.True(t, fails(order, without), "without %q", name)
	}

	early := slices.Clone(order)
	early[0], early[1] = early[1], early[0]
	assert.True(t, fails(early, steps), "counting before taking the lock")
}
