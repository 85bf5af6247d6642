package budget

import (
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/reason"
)

func TestTakeStopsAtTheCurrentLimit(t *testing.T) {
	limit := int64(3)
	b := New("things", func() int64 { return limit })
	require.NoError(t, b.Take(2))
	err := b.Take(2)
	require.ErrorIs(t, err, reason.ErrLimit)
	require.ErrorContains(t, err, "2 of 3 things are in use")
	require.EqualValues(t, 2, b.Used(), "a refusal takes nothing")

	limit = 4
	require.NoError(t, b.Take(2))
}

func TestAddCanOverdraw(t *testing.T) {
	b := New("things", func() int64 { return 3 })
	b.Add(4)
	require.ErrorIs(t, b.Take(0), reason.ErrLimit)
	b.Add(-1)
	require.NoError(t, b.Take(0))
}

func TestConcurrentTakesGetExactlyTheLimit(t *testing.T) {
	b := New("things", func() int64 { return 1000 })
	var granted atomic.Int64
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			for range 250 {
				if b.Take(1) == nil {
					granted.Add(1)
				}
			}
		})
	}
	wg.Wait()
	require.EqualValues(t, 1000, granted.Load())
	require.EqualValues(t, 1000, b.Used())
}
