//go:build patched

package patchedtest

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/l5net"
	"github.com/l5net/l5/nettest"
)

const anyPort = "127.0.0.1:0"

// check returns an error unless c has the real type, and is on transport.
func check(c net.Conn, transport l5net.Transport) error {
	if _, ok := c.(*net.TCPConn); !ok {
		return fmt.Errorf("got a %T", c)
	}
	if info := l5net.Inspect(c); info.Transport != transport {
		return fmt.Errorf("on %v, not %v", info, transport)
	}
	return nil
}

func network(transport l5net.Transport) nettest.Network {
	return nettest.Network{
		Listen: func() (net.Listener, error) { return net.Listen("tcp", anyPort) },
		Dial: func(ctx context.Context, address string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", address)
		},
		Check: func(c net.Conn) error { return check(c, transport) },
	}
}

func TestConformanceOnSharedMemory(t *testing.T) { nettest.TestNetwork(t, network(l5net.SHM)) }

func TestConformanceOnTCP(t *testing.T) {
	t.Setenv("L5NET_TRANSPORTS", "tcp")
	nettest.TestNetwork(t, network(l5net.TCP))
}

// closing returns what a call opened, and closes it when the test ends.
func closing[C io.Closer](c C, err error) func(testing.TB) C {
	return func(t testing.TB) C {
		t.Helper()
		require.NoError(t, err)
		t.Cleanup(func() { c.Close() })
		return c
	}
}

// pair returns two ends that package net has made, on transport.
func pair(t *testing.T, transport l5net.Transport) (a, b *net.TCPConn) {
	t.Helper()
	t.Setenv("L5NET_TRANSPORTS", transport.String())
	ln := closing(net.Listen("tcp", anyPort))(t)
	dialed, accepted := closing(net.Dial("tcp", ln.Addr().String()))(t), closing(ln.Accept())(t)
	require.NoError(t, check(dialed, transport))
	require.NoError(t, check(accepted, transport))
	return dialed.(*net.TCPConn), accepted.(*net.TCPConn)
}

func onEachTransport(t *testing.T, test func(t *testing.T, a, b *net.TCPConn)) {
	for _, transport := range []l5net.Transport{l5net.TCP, l5net.SHM, l5net.Unix} {
		t.Run(transport.String(), func(t *testing.T) {
			a, b := pair(t, transport)
			test(t, a, b)
		})
	}
}

// talk sends a message each way.
func talk(t *testing.T, a, b net.Conn) {
	t.Helper()
	for _, ends := range [][2]net.Conn{{a, b}, {b, a}} {
		_, err := io.WriteString(ends[0], "hello")
		require.NoError(t, err)
		got := make([]byte, 5)
		_, err = io.ReadFull(ends[1], got)
		require.NoError(t, err)
		require.Equal(t, "hello", string(got))
	}
}

func pattern(size int) []byte {
	p := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(p)
	return p
}
