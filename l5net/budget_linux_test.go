package l5net_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/l5net"
)

func TestTheBufferBudgetBelongsToTheProcess(t *testing.T) {
	t.Cleanup(func() {
		budget.ByProgram.Set(0)
		budget.ByEnvironment.Set(0)
	})
	t.Setenv("L5NET_BUFFER_BUDGET", "4MiB")
	for _, c := range []struct {
		config, want int64
	}{{0, 4 << 20}, {2 << 20, 2 << 20}, {0, 2 << 20}, {-1, 4 << 20}} {
		t.Run("", func(t *testing.T) {
			testenv.LeavesNothing(t)
			client, server := connect(t, l5net.Dial, listenWith(t, l5net.Config{BufferBudget: c.config}))
			testenv.OnSHM(t, client, server)
			require.Equal(t, c.want, budget.Buffers.Limit())

			f := testenv.NewFlow(t, server, client)
			f.Start(int(c.want / 4))()
			require.LessOrEqual(t, f.Fill(), int(c.want/2))
			require.LessOrEqual(t, l5net.Snapshot().BufferBytes, c.want)
			f.Drain()
		})
	}
}

func TestASpentBufferBudgetMeansTCP(t *testing.T) {
	t.Cleanup(func() { budget.ByProgram.Set(0) })
	ln := testenv.Listen(t, l5net.Listen, anyPort)
	client, server := connect(t, l5net.Dial, ln)
	testenv.OnSHM(t, client, server)
	f := testenv.NewFlow(t, server, client)
	f.Start(2 << 20)()

	late, accepted := connect(t, (&l5net.Dialer{Config: l5net.Config{BufferBudget: 1 << 20}}).Dial, ln)
	testenv.OnTCP(t, l5net.ErrLimit, late)
	require.ErrorContains(t, l5net.Inspect(late).Reason, "L5NET_BUFFER_BUDGET")
	testenv.Talk(t, late, accepted)
	f.Stream(1 << 20)
}
