package stream

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/l5net/l5/internal/test/interleave"
)

// sleepModel is one direction in sleep, and a halt that must wake it.
type sleepModel struct {
	stop, asleep, locked bool
	atBell, bellExpired  bool
}

type sleepStep = interleave.Step[sleepModel]

func TestHaltWakesASleeperInEveryOrder(t *testing.T) {
	set := func(f func(*sleepModel)) sleepStep {
		return func(m *sleepModel, _ int) int { f(m); return interleave.Next }
	}
	when := func(cond func(*sleepModel) bool, otherwise int) sleepStep {
		return func(m *sleepModel, _ int) int {
			if cond(m) {
				return interleave.Next
			}
			return otherwise
		}
	}
	lock := when(func(m *sleepModel) bool {
		free := !m.locked
		m.locked = true
		return free
	}, interleave.Blocked)
	unlock := set(func(m *sleepModel) { m.locked = false })

	sleep := []sleepStep{
		set(func(m *sleepModel) { m.asleep = true }),
		lock,
		when(func(m *sleepModel) bool {
			m.locked = m.locked && !m.stop // a stopped direction unlocks and leaves
			return !m.stop
		}, interleave.Done),
		set(func(m *sleepModel) { m.atBell = true }),
		set(func(m *sleepModel) { m.bellExpired = false }),
		unlock,
		when(func(m *sleepModel) bool { return m.bellExpired }, interleave.Blocked),
	}
	halt := []sleepStep{
		set(func(m *sleepModel) { m.stop = true }),
		when(func(m *sleepModel) bool { return m.asleep }, interleave.Done),
		lock,
		set(func(m *sleepModel) { m.bellExpired = m.bellExpired || m.atBell }),
		unlock,
	}
	hangs := func(sleep, halt []sleepStep) bool {
		return interleave.Finds(func(sleepModel) bool { return false }, sleep, halt)
	}
	without := func(steps []sleepStep, i int) []sleepStep { return slices.Delete(slices.Clone(steps), i, i+1) }

	assert.False(t, hangs(sleep, halt))
	for _, i := range []int{0, 1, 2, 3, 5} {
		assert.True(t, hangs(without(sleep, i), halt), "sleep without step %d", i)
	}
	for _, i := range []int{0, 2, 3} {
		assert.True(t, hangs(sleep, without(halt, i)), "halt without step %d", i)
	}
	assert.True(t, hangs(sleep, append([]sleepStep{halt[1], halt[0]}, halt[2:]...)), "halt looks before it stores")
}
