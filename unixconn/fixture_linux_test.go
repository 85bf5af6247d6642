package unixconn_test

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/l5net"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const anyPort = "127.0.0.1:0"

func connect(t *testing.T, listen func(network, address string) (net.Listener, error)) (dialed, accepted net.Conn) {
	t.Helper()
	t.Setenv("L5NET_TRANSPORTS", "unix,tcp")
	ln := testenv.Listen(t, listen, anyPort)
	accept := testenv.Go(t, ln.Accept)
	return testenv.Dial(t, l5net.Dial, ln.Addr().String()), accept.Conn()
}

func onUnix(t *testing.T, conns ...net.Conn) {
	t.Helper()
	for _, c := range conns {
		info := l5net.Inspect(c)
		require.Equal(t, l5net.Unix, info.Transport, "%v", info.Reason)
	}
}

func pair(t *testing.T) (dialed, accepted net.Conn) {
	t.Helper()
	dialed, accepted = connect(t, l5net.Listen)
	onUnix(t, dialed, accepted)
	return dialed, accepted
}

func flow(t *testing.T) *testenv.Flow {
	dialed, accepted := pair(t)
	return testenv.NewFlow(t, dialed, accepted)
}
