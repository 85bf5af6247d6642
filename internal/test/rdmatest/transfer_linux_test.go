//go:build rdmadevice

package rdmatest

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestHostTransfer(t *testing.T) { testTransfer(t, host(t), host(t)) }

func TestGuestsTransfer(t *testing.T) {
	a, b := guests(t)
	testTransfer(t, a, b)
}

func testTransfer(t *testing.T, client, server machine) {
	const handshakeBound = 4 << 10
	dialed, accepted := rdmaPair(t, client, server)
	for _, size := range []int{1, note, 64<<10 + 1, flood} {
		exchange(dialed, accepted, size)
	}
	for _, e := range []end{dialed, accepted} {
		require.Less(t, call[uint64](e.peer, "SocketBytes", e.ID), uint64(handshakeBound), "bytes on the bootstrap socket")
	}
	converse(dialed, accepted)

	// The control: the same counter does see a payload that travels on TCP.
	dialed, accepted = dialed.connect(accepted.peer, Endpoint{
		Address: call[string](accepted.peer, "Listen", Endpoint{server.anyPort(), true}), Plain: true,
	})
	exchange(dialed, accepted, handshakeBound)
	require.GreaterOrEqual(t, call[uint64](dialed.peer, "SocketBytes", dialed.ID), uint64(2*handshakeBound))
}
