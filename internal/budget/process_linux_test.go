package budget

import (
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/reason"
)

func TestDescriptorsFollowTheProcessLimit(t *testing.T) {
	var old unix.Rlimit
	require.NoError(t, unix.Getrlimit(unix.RLIMIT_NOFILE, &old))
	t.Cleanup(func() { require.NoError(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &old)) })
	for _, limit := range []int64{90, 60} {
		require.NoError(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: uint64(limit), Max: old.Max}))
		require.ErrorIs(t, Descriptors.Take(limit/3+1), reason.ErrLimit)
		require.NoError(t, Descriptors.Take(limit/3))
		Descriptors.Add(-limit / 3)
	}
}

func TestSystemLimitsLeaveRoomForConnections(t *testing.T) {
	require.GreaterOrEqual(t, mappingLimit(), int64(64))
	require.Greater(t, eighthOfMemory(), int64(4<<20))
}
