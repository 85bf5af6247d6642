package l5net_test

import (
	"errors"
	"fmt"
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/l5net"
)

func TestALocalAddrLeadsWhereItDoesInPackageNet(t *testing.T) {
	ln := testenv.Listen(t, l5net.Listen, ":0")
	outcome := func(c net.Conn, err error) string {
		if unsuitable, ok := errors.AsType[*net.AddrError](err); ok {
			return unsuitable.Err // it may name either end
		} else if err != nil {
			return err.Error()
		}
		defer c.Close()
		defer testenv.Accept(t, ln).Close()
		return fmt.Sprint(c.LocalAddr().(*net.TCPAddr).IP, " to ", c.RemoteAddr())
	}
	for _, network := range []string{"tcp", "tcp4", "tcp6"} {
		for _, ip := range []string{"", "0.0.0.0", "127.0.0.3", "::", "::1"} {
			for _, host := range []string{"", "0.0.0.0", "127.0.0.2", "::ffff:127.0.0.2", "::", "::1", "localhost"} {
				local, address := &net.TCPAddr{IP: net.ParseIP(ip)}, net.JoinHostPort(host, portOf(ln.Addr()))
				want := outcome((&net.Dialer{LocalAddr: local}).Dial(network, address))
				c, err := (&l5net.Dialer{LocalAddr: local}).Dial(network, address)
				if err == nil {
					testenv.OnSHM(t, c)
				}
				require.Equal(t, want, outcome(c, err), "%s from %q to %q", network, ip, host)
			}
		}
	}
}

func TestALocalAddrKeepsTheNetworksName(t *testing.T) {
	d := l5net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 3)}}
	client, _ := connect(t, d.Dial, testenv.Listen(t, net.Listen, anyPort))
	require.NoError(t, client.Close())
	require.ErrorContains(t, client.Close(), "close tcp 127.0.0.3:")
}
