package sock

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// Otherwise each sleep at a bell would cost one more system call.
func TestLinuxSignalsFully(t *testing.T) {
	for range trialAfter {
		SignalsFully()
	}
	require.True(t, SignalsFully())
}
