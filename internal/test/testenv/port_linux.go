package testenv

import (
	"fmt"
	"net/netip"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// ReservePort returns a loopback address for a listener that may go early. The
// port stays the test's, so a late dial is refused and reaches nobody else.
func ReservePort(t *testing.T) netip.AddrPort {
	t.Helper()
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	require.NoError(t, err)
	t.Cleanup(func() { _ = unix.Close(fd) })
	loopback := [4]byte{127, 0, 0, 1}
	require.NoError(t, unix.Bind(fd, &unix.SockaddrInet4{Addr: loopback}))
	require.NoError(t, unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1))
	bound, err := unix.Getsockname(fd)
	require.NoError(t, err)
	return netip.AddrPortFrom(netip.AddrFrom4(loopback), uint16(bound.(*unix.SockaddrInet4).Port))
}

var freshAddresses atomic.Uint32

// FreshAddress returns a loopback address, with port 0, that no other test of this
// process has. What a dialer remembers of a port would pass to the next test to get it.
func FreshAddress() string {
	n := freshAddresses.Add(1)
	return fmt.Sprintf("127.1.%d.%d:0", byte(n>>8), byte(n))
}
