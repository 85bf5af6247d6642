package l5net_test

import (
	"net"
	"os"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/l5net"
)

func TestAListenersCloseLeavesNoSocketOpen(t *testing.T) {
	const ip = "127.0.0.77" // no other test has a socket there
	open, err := os.ReadDir("/proc/self/fd")
	require.NoError(t, err)
	highest := 0
	for _, entry := range open {
		fd, _ := strconv.Atoi(entry.Name())
		highest = max(highest, fd)
	}
	for range 200 { // the listener's end of the handshake races with Close
		ln, err := l5net.Listen("tcp", ip+":0")
		require.NoError(t, err)
		client, err := l5net.Dial("tcp", ln.Addr().String())
		require.NoError(t, err)
		require.NoError(t, ln.Close())
		for fd := range highest + 64 {
			if sa, _ := unix.Getsockname(fd); sa != nil {
				own, ok := sa.(*unix.SockaddrInet4)
				require.False(t, ok && net.IP(own.Addr[:]).String() == ip, "descriptor %d", fd)
			}
		}
		testenv.OnSHM(t, client)
		require.NoError(t, client.Close())
	}
}
