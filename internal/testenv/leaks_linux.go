package testenv

import (
	"maps"
	"net"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/budget"
)

// LeavesNothing fails the test unless, after its other cleanups, the process
// comes to hold no more than it does now. Call it first.
func LeavesNothing(t *testing.T) {
	// The netpoller opens its descriptors at first use.
	require.NoError(t, Listen(t, net.Listen, "127.0.0.1:0").Close())
	before := holdings(t)
	t.Cleanup(func() {
		// The end of a goroutine gives no event to wait on.
		for deadline := time.Now().Add(Patience); ; time.Sleep(time.Millisecond) {
			grown := holdings(t)
			maps.DeleteFunc(grown, func(what string, n int64) bool { return n <= before[what] })
			if len(grown) == 0 || time.Now().After(deadline) {
				require.Empty(t, grown, "before: %v", before)
				return
			}
		}
	})
}

func holdings(t *testing.T) map[string]int64 {
	open, err := os.ReadDir("/proc/self/fd")
	require.NoError(t, err)
	mapped, err := os.ReadFile("/proc/self/maps")
	require.NoError(t, err)
	return map[string]int64{
		"descriptors":          int64(len(open)),
		"mappings":             int64(strings.Count(string(mapped), "memfd:")),
		"goroutines":           int64(runtime.NumGoroutine()),
		"descriptor budget":    budget.Descriptors.Used(),
		"mapping budget":       budget.Mappings.Used(),
		"ring budget":          budget.RingBytes.Used(),
		"locked memory budget": budget.Locked.Used(),
	}
}
