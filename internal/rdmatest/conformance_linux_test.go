//go:build rdmadevice

package rdmatest

import (
	"context"
	"fmt"
	"net"
	"testing"

	"github.com/l5net/l5/l5net"
	"github.com/l5net/l5/nettest"
)

func TestHostConformance(t *testing.T) {
	// The suite has two cases that may fall back, so TCP must be allowed.
	t.Setenv("L5NET_TRANSPORTS", "rdma,tcp")
	address := host(t).anyPort()
	nettest.TestNetwork(t, nettest.Network{
		Listen: func() (net.Listener, error) { return l5net.Listen("tcp", address) },
		Dial: func(ctx context.Context, address string) (net.Conn, error) {
			return l5net.DialContext(ctx, "tcp", address)
		},
		Check: func(c net.Conn) error {
			if info := l5net.Inspect(c); info.Transport != l5net.RDMA {
				return fmt.Errorf("on %v, not rdma: %w", info.Transport, info.Reason)
			}
			return nil
		},
	})
}
