package l5net_test

import (
	"context"
	"fmt"
	"net"
	"testing"

	"github.com/l5net/l5/l5net"
	"github.com/l5net/l5/nettest"
)

// network is l5net at address, with every connection expected on transport.
func network(address string, transport l5net.Transport) nettest.Network {
	return nettest.Network{
		Listen: func() (net.Listener, error) { return l5net.Listen("tcp", address) },
		Dial: func(ctx context.Context, address string) (net.Conn, error) {
			return l5net.DialContext(ctx, "tcp", address)
		},
		Check: func(c net.Conn) error {
			if info := l5net.Inspect(c); info.Transport != transport {
				return fmt.Errorf("on %v, not %v: %w", info.Transport, transport, info.Reason)
			}
			return nil
		},
	}
}

func TestConformanceOnSharedMemory(t *testing.T) {
	t.Setenv("L5NET_TRANSPORTS", "")
	nettest.TestNetwork(t, network("127.0.0.1:0", l5net.SHM))
}

func TestConformanceWithUpgradesOff(t *testing.T) {
	t.Setenv("L5NET_TRANSPORTS", "tcp")
	nettest.TestNetwork(t, network("127.0.0.1:0", l5net.TCP))
}

// The kernel's default limit gives a Unix socket this much.
const unixBuffering = 200 << 10

func TestConformanceOnUnixSockets(t *testing.T) {
	t.Setenv("L5NET_TRANSPORTS", "unix,tcp")
	nettest.TestNetwork(t, network("127.0.0.1:0", l5net.Unix), nettest.Buffering(unixBuffering))
}
