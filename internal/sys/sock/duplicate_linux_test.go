package sock

import (
	"net"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOneScanServesManySocketsAndMissesNoDuplicate(t *testing.T) {
	var last *net.TCPListener
	sockets := make([]syscall.RawConn, cheapScan+1)
	for i := range sockets {
		ln, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		require.NoError(t, err)
		t.Cleanup(func() { _ = ln.Close() })
		sockets[i], err = ln.SyscallConn()
		require.NoError(t, err)
		last = ln
	}
	since := Scans()
	for _, socket := range sockets {
		require.False(t, Duplicated(socket, since))
	}
	assert.Equal(t, since+1, Scans())

	socket := sockets[len(sockets)-1]
	duplicate, err := last.File()
	require.NoError(t, err)
	since = Scans()
	assert.True(t, Duplicated(socket, since))
	assert.False(t, Duplicated(sockets[0], since))
	require.NoError(t, duplicate.Close())
	assert.False(t, Duplicated(socket, since))
}
