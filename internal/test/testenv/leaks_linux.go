package testenv

import (
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/peering"
)

// LeavesNothing fails the test unless, after its other cleanups, the process
// comes to hold no more than it does now. Call it first. It collects no garbage,
// which would close a forgotten connection, and does not wait out what is kept
// for the next dial.
func LeavesNothing(t *testing.T) {
	// The netpoller opens its descriptors at first use.
	require.NoError(t, Listen(t, net.Listen, "127.0.0.1:0").Close())
	peering.Sweep()
	var before, now Holdings
	require.NoError(t, before.count())
	t.Cleanup(func() {
		// The end of a goroutine gives no event to wait on.
		for deadline := time.Now().Add(Patience); ; time.Sleep(time.Millisecond) {
			peering.Sweep()
			if require.NoError(t, now.count()); now.Within(before) {
				return
			}
			require.True(t, time.Now().Before(deadline), "grown from %+v to %+v", before, now)
		}
	})
}
