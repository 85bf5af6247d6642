//go:build rdmadevice

package rdmatest

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestHostEnding(t *testing.T) { testEnding(t, host(t), host(t)) }

func TestGuestsEnding(t *testing.T) {
	a, b := guests(t)
	testEnding(t, a, b)
}

func testEnding(t *testing.T, client, server machine) {
	for _, c := range []struct {
		name string
		test func(t *testing.T, leaver, survivor end)
	}{
		{"ExitAfterWrite", exitAfter("SendAndExit")},
		{"ExitAfterClose", exitAfter("SendCloseAndExit")},
		{"KilledBetweenWrites", testKilledBetweenWrites},
		{"KilledInWrite", testKilledInWrite},
	} {
		t.Run(c.name+"/Dialer", func(t *testing.T) {
			dialed, accepted := rdmaPair(t, client, server)
			c.test(t, dialed, accepted)
		})
		t.Run(c.name+"/Listener", func(t *testing.T) {
			dialed, accepted := rdmaPair(t, client, server)
			c.test(t, accepted, dialed)
		})
	}
}

// exitAfter reads nothing until the writer's process is gone.
func exitAfter(method string) func(*testing.T, end, end) {
	return func(t *testing.T, leaver, survivor end) {
		callLast(leaver.peer, method, Transfer{leaver.ID, buffered})
		require.Equal(t, intact(buffered, eof), survivor.beginReceive(buffered+1)())
		survivor.ends(eof)
	}
}

func testKilledBetweenWrites(t *testing.T, leaver, survivor end) {
	read := survivor.beginReceive(note + 1)
	require.Equal(t, intact(note, complete), leaver.beginSend(note)())
	leaver.kill()
	require.Equal(t, intact(note, eof), read())
	survivor.ends(eof)
}

func testKilledInWrite(t *testing.T, leaver, survivor end) {
	leaver.beginSend(flood)
	require.Equal(t, intact(note, complete), survivor.beginReceive(note)(), "the Write has begun")
	leaver.kill()
	survivor.resetInFlood()
}
