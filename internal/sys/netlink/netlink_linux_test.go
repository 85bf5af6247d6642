package netlink

import (
	"net"
	"net/netip"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOwner(t *testing.T) {
	for _, address := range []string{"127.0.0.1:0", "[::1]:0"} {
		ln, err := net.Listen("tcp", address)
		require.NoError(t, err)
		defer ln.Close()
		c, err := net.Dial("tcp", ln.Addr().String())
		require.NoError(t, err)
		defer c.Close()
		source, target := netip.MustParseAddrPort(c.LocalAddr().String()), netip.MustParseAddrPort(ln.Addr().String())

		uid, err := Owner(source, target)
		require.NoError(t, err)
		require.EqualValues(t, os.Geteuid(), uid)

		// Otherwise, listening on a port would let a user speak for any remote
		// client that has the same port.
		_, err = Owner(target, netip.AddrPortFrom(source.Addr(), 1))
		require.ErrorIs(t, err, syscall.ENOENT, "a listener is not the connection")
	}
}

func TestRouteToLoopback(t *testing.T) {
	for _, ip := range []netip.Addr{netip.MustParseAddr("127.0.0.1"), netip.IPv6Loopback()} {
		route, err := RouteTo(ip)
		require.NoError(t, err)
		require.Equal(t, Route{Local: true, Interface: 1, Source: ip}, route)
	}
}
