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

func TestMappingsTakeAnEighthOfTheAddressSpaceThatIsLeft(t *testing.T) {
	var old unix.Rlimit
	require.NoError(t, unix.Getrlimit(unix.RLIMIT_AS, &old))
	t.Cleanup(func() { require.NoError(t, unix.Setrlimit(unix.RLIMIT_AS, &old)) })
	require.NoError(t, unix.Setrlimit(unix.RLIMIT_AS, &unix.Rlimit{Cur: uint64(addressSpaceInUse()) + 1<<30, Max: old.Max}))

	err := TakeMapping(129 << 20)
	require.ErrorIs(t, err, reason.ErrLimit)
	require.ErrorContains(t, err, "RLIMIT_AS")
	require.NoError(t, TakeMapping(32<<20))
	AddMappings(-1, 32<<20)
	require.Zero(t, Mappings.Used()+AddressSpace.Used())
}
