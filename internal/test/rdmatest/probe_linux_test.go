//go:build rdmadevice

package rdmatest

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestGuestsProbe(t *testing.T) {
	a, b := guests(t)
	client, server := a.start(t), b.start(t)
	address := server.listen()
	accept := begin[Report](server, "Accept", None{})
	// Strict, since under emulation a first knock can come late.
	output := client.run("L5NET_TRANSPORTS=shm,unix,rdma " + built(t, "l5") + " probe -timeout 1m " + address)
	t.Log("\n", output)
	require.Contains(t, output, "  shm   not_local: ")
	require.Contains(t, output, "  rdma  chosen: device "+labDriver()+"0, port 1\n")
	accepted := end{server, accept()}
	accepted.onRDMA()
	require.Equal(t, intact(0, eof), accepted.beginReceive(1)())
}
