//go:build rdmadevice

package rdmatest

import (
	"fmt"
	"hash/crc32"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// stop returns once SIGSTOP has stopped p. Its result sends the next signal.
func (p *peer) stop() func(signal string) {
	p.t.Helper()
	admin, pid := p.start(p.t), call[int](p, "PID", None{})
	signal := func(name string) { admin.run(fmt.Sprintf("kill -%s %d", name, pid)) }
	signal("STOP")
	stopped := true
	p.t.Cleanup(func() {
		if stopped {
			signal("KILL")
		}
	})
	eventually(p.t, "the process to stop", func() bool {
		return strings.Contains(admin.run(fmt.Sprintf("grep State /proc/%d/status", pid)), "stopped")
	})
	return func(name string) {
		stopped = false
		signal(name)
	}
}

// floods leaves a Write blocked at each end.
func floods(x, y end) (xSent, ySent func() Outcome) {
	x.t.Helper()
	xSent, ySent = x.beginSend(flood), y.beginSend(flood)
	for _, e := range []end{x, y} {
		require.Equal(x.t, intact(note, complete), e.beginReceive(note)(), "the Write has begun")
	}
	return xSent, ySent
}

func TestGuestsStopped(t *testing.T) {
	a, b := guests(t)
	t.Run("Continued", func(t *testing.T) {
		survivor, sleeper := rdmaPair(t, a, b)
		sent, sleeperSent := floods(survivor, sleeper)
		signal := sleeper.stop()
		received := survivor.beginReceive(flood - note)
		// The stop must outlast the queue pair's retries, and the time for which a
		// link that is down waits for news from its TCP socket.
		survivor.run("sleep 6")
		signal("CONT")
		rest := Outcome{flood - note, crc32.ChecksumIEEE(pattern(flood)[note:]), complete}
		require.Equal(t, rest, sleeper.beginReceive(flood-note)())
		require.Equal(t, rest, received())
		require.Equal(t, intact(flood, complete), sent())
		require.Equal(t, intact(flood, complete), sleeperSent())
		converse(survivor, sleeper)
	})
	t.Run("Killed", func(t *testing.T) {
		sleeper, survivor := rdmaPair(t, a, b)
		sent, _ := floods(survivor, sleeper)
		sleeper.stop()("KILL")
		require.Equal(t, reset, sent().End)
		survivor.resetInFlood()
	})
}
