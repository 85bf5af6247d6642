package budget

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const mib = 1 << 20

func use(t *testing.T, limit, used int64) {
	ByProgram.Set(limit)
	Buffers.Add(used)
	t.Cleanup(func() {
		Release(Buffers.Used())
		ByProgram.Set(0)
	})
}

func TestAllowance(t *testing.T) {
	for name, c := range map[string]struct {
		used, held, peerHolds, spare int64
		want                         int
	}{
		"alone":                    {0, 0, 0, 0, 32 * mib},
		"its peer has half":        {32 * mib, mib, 32 * mib, 0, 0},
		"the floor all the same":   {32 * mib, 4 << 10, 32 * mib, 0, Floor - 4<<10},
		"another peer has half":    {32 * mib, 0, 0, 0, 16 * mib},
		"the last quarter is left": {48 * mib, Floor, Floor, 0, 0},
		"spare pages are its own":  {48 * mib, 0, 0, 8 * mib, 8 * mib},
		"overdrawn":                {80 * mib, 0, 0, 0, Floor},
	} {
		t.Run(name, func(t *testing.T) {
			use(t, 64*mib, c.used)
			require.Equal(t, c.want, Allowance(c.held, c.peerHolds, c.spare))
		})
	}
}

type waiter chan struct{}

func (w waiter) Relieve() { w <- struct{}{} }

func TestWaitersAreRelievedOnceEnoughIsFree(t *testing.T) {
	use(t, 64*mib, 64*mib)
	waits, cancelled := make(waiter, 1), make(waiter, 1)
	Await(waits)
	Await(cancelled)
	Cancel(cancelled)
	Release(mib)
	review()
	require.Empty(t, waits, "they would all wake for nothing")

	Release(4 * mib)
	require.Eventually(t, func() bool { return len(waits) == 1 }, time.Minute, time.Millisecond)
	require.Empty(t, cancelled)
}
