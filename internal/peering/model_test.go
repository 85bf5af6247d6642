package peering

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/l5net/l5/internal/test/interleave"
)

// Each test runs one protocol in every order of its steps, and then shows that the
// model would notice if a step were weaker.

func do[S comparable](f func(*S)) interleave.Step[S] {
	return func(s *S, _ int) int {
		f(s)
		return interleave.Next
	}
}

func never[S comparable](S) bool { return false }

// The dialer gives up on connection 1, and uses the slot again for connection 2,
// while the listener claims connection 1.
func TestClaimAgainstWithdrawalInEveryOrder(t *testing.T) {
	type word struct {
		use                int
		announced, claimed bool
	}
	type model struct {
		state, seen, settled word
		address              int // whose connection the record names
		upgraded             [2]int
		finished             int
	}
	fails := func(countsUses, atomicWithdrawal bool) bool {
		withdraw := []interleave.Step[model]{do(func(m *model) { m.settled, m.state.announced = m.state, false })}
		if !atomicWithdrawal {
			withdraw = []interleave.Step[model]{do(func(m *model) { m.settled = m.state }), do(func(m *model) { m.state.announced = false })}
		}
		dial := append([]interleave.Step[model]{do(func(m *model) { m.address, m.state.announced = 1, true })}, withdraw...)
		dial = append(dial,
			func(m *model, _ int) int {
				if m.settled.claimed {
					m.upgraded[0] = 1
					return 4
				}
				return interleave.Next
			},
			do(func(m *model) {
				if m.state = (word{}); countsUses {
					m.state.use = 1
				}
			}),
			do(func(m *model) { m.address = 2 }),
			do(func(m *model) { m.state.announced = true }),
			do(func(m *model) { m.finished++ }),
		)
		accept := []interleave.Step[model]{
			do(func(m *model) { m.seen = m.state }),
			do(func(m *model) { m.seen.announced = m.seen.announced && m.address == 1 }),
			do(func(m *model) {
				if m.seen.announced && m.state == m.seen {
					m.state.announced, m.state.claimed, m.upgraded[1] = false, true, 1
				}
				m.finished++
			}),
		}
		return interleave.Finds(func(m model) bool { return m.finished == 2 && m.upgraded[0] != m.upgraded[1] }, dial, accept)
	}
	assert.False(t, fails(true, true))
	assert.True(t, fails(false, true), "with no count of uses")
	assert.True(t, fails(true, false), "with a load and a store for a withdrawal")
}

func TestRetirementAgainstAnnouncementInEveryOrder(t *testing.T) {
	type model struct{ announced, retired, waits, closed bool }
	announce, lookForRetirement := do(func(m *model) { m.announced = true }), do(func(m *model) { m.waits = !m.retired })
	retire, lookForAnnouncement := do(func(m *model) { m.retired = true }), do(func(m *model) { m.closed = !m.announced })
	fails := func(a, b, c, d interleave.Step[model]) bool {
		return interleave.Finds(func(m model) bool { return m.waits && m.closed }, []interleave.Step[model]{a, b}, []interleave.Step[model]{c, d})
	}
	assert.False(t, fails(announce, lookForRetirement, retire, lookForAnnouncement))
	assert.True(t, fails(lookForRetirement, announce, retire, lookForAnnouncement))
	assert.True(t, fails(announce, lookForRetirement, lookForAnnouncement, retire))
}

// The listener trims its last use of a slot, while the dialer lets go and starts the next.
func TestSweepAgainstReuseInEveryOrder(t *testing.T) {
	type model struct {
		use            int
		held, trimming bool
		spoiled        bool
	}
	fails := func(holds bool) bool {
		sweep := []interleave.Step[model]{
			do(func(m *model) { m.held, m.trimming = holds, m.use == 0 }),
			do(func(m *model) { m.spoiled = m.trimming && m.use != 0 }),
			do(func(m *model) { m.held = false }),
		}
		reuse := []interleave.Step[model]{do(func(m *model) {
			if !m.held {
				m.use++
			}
		})}
		return interleave.Finds(func(m model) bool { return m.spoiled }, sweep, reuse)
	}
	assert.False(t, fails(true))
	assert.True(t, fails(false))
}

// Two writers ring two slots of one word, and the leader has to take both bits.
func TestRingsAgainstALeaderInEveryOrder(t *testing.T) {
	type model struct {
		word, taken           int
		summary, took, asleep bool
		edge                  bool
	}
	type step = interleave.Step[model]
	mark := []step{
		func(m *model, writer int) int {
			m.word |= 1 << writer
			return interleave.Next
		},
		func(m *model, _ int) int {
			if m.summary {
				return 2
			}
			return interleave.Next
		},
		do(func(m *model) { m.summary = true }),
	}
	send := []step{
		func(m *model, _ int) int {
			if !m.asleep {
				return 2
			}
			m.asleep = false
			return interleave.Next
		},
		do(func(m *model) { m.edge = true }),
	}
	takeSummary := do(func(m *model) { m.took, m.summary = m.summary, false })
	takeWord := do(func(m *model) {
		if m.took {
			m.taken, m.word = m.taken|m.word, 0
		}
	})
	doze := do(func(m *model) { m.asleep = true })
	sleep := func(m *model, _ int) int {
		switch {
		case m.taken == 3:
			return interleave.Done
		case !m.edge:
			return interleave.Blocked
		}
		m.edge = false
		return -3
	}
	fails := func(first, second []step, leader ...step) bool {
		ring := append(append([]step{}, first...), second...)
		return interleave.Finds(never[model], ring, ring, leader)
	}
	assert.False(t, fails(mark, send, doze, takeSummary, takeWord, sleep))
	assert.True(t, fails(mark, send, takeSummary, takeWord, doze, sleep), "asleep after the look")
	assert.True(t, fails(send, mark, doze, takeSummary, takeWord, sleep), "the byte before the bit")
}
