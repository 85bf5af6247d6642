package l5net_test

import (
	"net"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/l5net"
)

type opaque struct{ net.Conn }

type endless struct{ net.Conn }

func (e endless) NetConn() net.Conn { return e }

func TestInspectOutlastsCloseAndCollection(t *testing.T) {
	upgraded, _ := upgrades(t, l5net.Dial, testenv.Listen(t, l5net.Listen, anyPort))
	plain, _ := connect(t, l5net.Dial, testenv.Listen(t, net.Listen, anyPort))
	require.NoError(t, upgraded.Close())
	require.NoError(t, plain.Close())
	runtime.GC()
	testenv.OnSHM(t, upgraded)
	testenv.OnTCP(t, l5net.ErrPlainPeer, plain)
}

func TestInspectForeignConnections(t *testing.T) {
	upgraded, _ := upgrades(t, l5net.Dial, testenv.Listen(t, l5net.Listen, anyPort))
	tcp, _ := connect(t, net.Dial, testenv.Listen(t, net.Listen, anyPort))
	pipe, _ := net.Pipe()
	for _, c := range []net.Conn{tcp, pipe, opaque{upgraded}, &opaque{upgraded}, endless{}, (*net.TCPConn)(nil), nil} {
		require.Equal(t, l5net.Info{Transport: l5net.TCP, Reason: l5net.ErrUnknownConn}, l5net.Inspect(c), "%T", c)
	}
}
