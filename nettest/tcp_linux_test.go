package nettest_test

import (
	"context"
	"fmt"
	"net"
	"testing"

	xnettest "golang.org/x/net/nettest"

	"github.com/l5net/l5/nettest"
)

// TestTCP is the control: a check that real TCP fails is a wrong check.
func TestTCP(t *testing.T) {
	// The name holds what a child's -test.run pattern has to escape.
	t.Run("loopback (a+b)/[plain]", func(t *testing.T) {
		nettest.TestNetwork(t, nettest.Network{
			Listen: func() (net.Listener, error) { return xnettest.NewLocalListener("tcp") },
			Dial: func(ctx context.Context, address string) (net.Conn, error) {
				return new(net.Dialer).DialContext(ctx, "tcp", address)
			},
			Check: func(c net.Conn) error {
				if _, ok := c.(*net.TCPConn); !ok {
					return fmt.Errorf("got a %T, want a *net.TCPConn", c)
				}
				return nil
			},
		})
	})
}
