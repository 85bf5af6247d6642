package memfd

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// flags returns the kernel's flags of each mapping from Create.
func flags(t *testing.T) (all [][]string) {
	text, err := os.ReadFile("/proc/self/smaps")
	require.NoError(t, err)
	for _, entry := range strings.Split(string(text), "memfd:l5net")[1:] {
		_, line, _ := strings.Cut(entry, "VmFlags:")
		line, _, _ = strings.Cut(line, "\n")
		all = append(all, strings.Fields(line))
	}
	require.NotEmpty(t, all)
	return all
}

func TestMappingsStayOutOfCoreFiles(t *testing.T) {
	shared(t)
	for _, mapping := range flags(t) {
		require.Contains(t, mapping, "dd")
	}
}

func TestLockingAllFutureMemoryFillsNoHole(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("needs root: the runtime dies at RLIMIT_MEMLOCK")
	}
	require.NoError(t, unix.Mlockall(unix.MCL_FUTURE))
	defer func() { require.NoError(t, unix.Munlockall()) }()
	_, _, fd := shared(t)
	require.Zero(t, backed(t, fd))
	for _, mapping := range flags(t) {
		require.NotContains(t, mapping, "lo")
	}
}

func TestLockingAReservationFillsOnlyWhatIsAllowed(t *testing.T) {
	const allowed = 64 << 10
	fd, err := Create(size)
	require.NoError(t, err)
	mem, err := Reserve(closing(t, fd), 0, size)
	require.NoError(t, err)
	defer Unmap(mem)
	require.NoError(t, Allow(mem[:allowed]))
	_ = unix.Mlock(mem) // it reports the rest, which mlockall passes over
	require.LessOrEqual(t, backed(t, fd), allowed)
}
