//go:build rdmadevice

package rdmatest

import (
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/reason"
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
		many    = 256
		tooMany = 2048 // one page each
	)
	e := Endpoint{Address: server.listen()}
	var all connGroup
	var refused [2]end
	for late := 0; ; {
		dialed, accepted := client.connect(server, e)
		if dialed.Transport == l5net.RDMA {
			accepted.onRDMA()
			all.add(dialed, accepted)
			require.Less(t, len(all.dialed), tooMany)
			continue
		}
		require.Equal(t, l5net.TCP, accepted.Transport)
		if slices.Contains(dialed.Reasons, reason.ErrLimit) {
			require.Contains(t, dialed.Text, "RLIMIT_MEMLOCK")
			refused = [2]end{dialed, accepted}
			break
		}
		// Under emulation, a knock can come late.
		t.Logf("fell back after %d connections: %s", len(all.dialed), dialed.Text)
		late++
		require.Less(t, late, many/4)
	}
	t.Logf("%d connections upgraded, with %d bytes locked at the dialer and %d at the listener",
		len(all.dialed), client.snapshot().LockedBytes, server.snapshot().LockedBytes)
	require.GreaterOrEqual(t, len(all.dialed), many)

	all.exchange(12 << 10)
	converse(refused[0], refused[1])
	all.close()

	// Memory goes back a moment after Close, once both ends have finished.
	for range 16 {
		dialed, accepted := client.upgrade(server, e)
		exchange(dialed, accepted, note)
	}
}
