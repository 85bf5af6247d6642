package spin

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/sys/mono"
)

// The answer may be there only because the yield lasted a time slice. On a busy
// host it does, and then the account is overdrawn: it pauses, and starts afresh.
func TestAWaitPaysForItsOpeningYield(t *testing.T) {
	var g PollGroup
	w, _ := waiter(&g, 1)
	now := mono.Now()
	g.cpu.yielded = now - maxHoldCPU
	require.True(t, w.poll(now))
	require.True(t, g.polling.balance < w.prize() || g.polling.paused(), "the yield was free")
}
