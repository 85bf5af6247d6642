//go:build rdmadevice

package rdmatest

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/l5net"
)

// startOrdinary starts an agent with the usual limit on locked memory, and
// without the capability that lifts it.
func (m machine) startOrdinary(t *testing.T) *peer {
	args := []string{"prlimit", "--memlock=8388608"}
	if os.Geteuid() == 0 {
		args = append(args, "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")
	}
	return m.start(t, append(args, self(t))...)
}

func TestHostLockedMemory(t *testing.T) {
	testLockedMemory(t, host(t).startOrdinary(t), host(t).startOrdinary(t))
}

func TestGuestsLockedMemory(t *testing.T) {
	a, b := guests(t)
	t.Run("Dialer", func(t *testing.T) { testLockedMemory(t, a.startOrdinary(t), b.start(t)) })
	t.Run("Listener", func(t *testing.T) { testLockedMemory(t, a.start(t), b.startOrdinary(t)) })
}

func testLockedMemory(t *testing.T, client, server *peer) {
	const (
		many    = 16   // what 8 MiB gives at a fixed 256 KiB each way
		tooMany = 2048 // one page each
	)
	e := Endpoint{Address: server.listen()}
	var pairs [][2]end
	for {
		dialed, accepted := client.connect(server, e)
		pairs = append(pairs, [2]end{dialed, accepted})
		if dialed.Transport != l5net.RDMA {
			dialed.onTCP(l5net.ErrLimit)
			require.Contains(t, dialed.Text, "RLIMIT_MEMLOCK")
			require.Equal(t, l5net.TCP, accepted.Transport)
			break
		}
		accepted.onRDMA()
		require.Less(t, len(pairs), tooMany)
	}
	upgraded := len(pairs) - 1
	t.Logf("%d connections upgraded", upgraded)
	require.GreaterOrEqual(t, upgraded, many)

	for _, p := range pairs {
		exchange(p[0], p[1], 100<<10)
	}
	for _, p := range pairs {
		p[0].close()
		p[1].close()
	}

	// Memory goes back a moment after Close, once both ends have finished. A
	// connection made meanwhile may be sized differently, so the count may too.
	for range many {
		eventually(t, "the budget to come back", func() bool {
			dialed, accepted := client.connect(server, e)
			if dialed.Transport == l5net.RDMA {
				exchange(dialed, accepted, note)
				return true
			}
			dialed.onTCP(l5net.ErrLimit)
			converse(dialed, accepted)
			return false
		})
	}
}
