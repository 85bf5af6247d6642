//go:build amd64 || arm64

package faulttest

import (
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/netutil"

	"github.com/l5net/l5/internal/sys/sock"
	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/l5net"
)

var withoutDiag = map[string]sandbox{"gVisor": oldGVisor, "no-inet_diag": {noInetDiag}, "no-tcp_diag": {noTCPDiag}}

func TestAGracefulRestartResetsNobody(t *testing.T) {
	inEach(t, withoutDiag, func(t *testing.T) {
		inner := testenv.Listen(t, net.Listen, anyPort)
		successor, err := inner.(*net.TCPListener).File()
		require.NoError(t, err)
		defer successor.Close()
		ln := l5net.Wrap(inner)
		dialed := testenv.Dial(t, l5net.Dial, ln.Addr().String())
		require.NoError(t, ln.Close())
		accepted := testenv.Accept(t, ln)
		testenv.OnSHM(t, dialed, accepted)
		testenv.Talk(t, dialed, accepted)
		require.ErrorIs(t, testenv.Go(t, ln.Accept).Err(), net.ErrClosed)
	})
}

// It cannot know that it has no successor, so it waits for an Accept first.
func TestALastListenerResetsItsUnaccepted(t *testing.T) {
	inEach(t, map[string]sandbox{"no-tcp_diag": {noTCPDiag}}, func(t *testing.T) {
		ln := testenv.Listen(t, l5net.Listen, anyPort)
		dialed := testenv.Dial(t, l5net.Dial, ln.Addr().String())
		testenv.OnSHM(t, dialed)
		require.NoError(t, ln.Close())
		_, err := dialed.Read(make([]byte, 1))
		require.ErrorIs(t, err, syscall.ECONNRESET)
	})
}

func TestAnotherUserStaysOnTCP(t *testing.T) {
	inEach(t, withoutDiag, func(t *testing.T) {
		root, user := testenv.Start(t), testenv.StartAs(t, 2001)
		for _, ends := range [][2]*testenv.Peer{{root, user}, {user, root}} {
			client, server := ends[0], ends[1]
			address := server.Listen(anyPort)
			for range 2 {
				dialed := client.Dial(address)
				dialed.OnTCP(t, l5net.ErrUntrusted)
				require.Contains(t, dialed.Text, "no sock_diag")
				accepted := server.Accept()
				require.Equal(t, l5net.TCP, accepted.Transport)
				require.NotZero(t, accepted.Reason)
				client.Talk(server)
			}
		}
	})
}

// Behind a wrapper, only sock_diag could tell whether a connection is dead.
func TestAWrappedListenerUpgrades(t *testing.T) {
	inEach(t, withoutDiag, func(t *testing.T) {
		ln := l5net.Wrap(netutil.LimitListener(testenv.Listen(t, net.Listen, anyPort), 8))
		defer ln.Close()
		for range 3 {
			accept := testenv.Go(t, ln.Accept)
			dialed := testenv.Dial(t, l5net.Dial, ln.Addr().String())
			testenv.OnSHM(t, dialed, accept.Conn())
			testenv.Talk(t, dialed, accept.Conn())
		}
	})
}

// Its placeholder must come and go, and hold no dial up.
func TestAPolledListenerIsReadableForEachConnection(t *testing.T) {
	inEach(t, withoutDiag, func(t *testing.T) {
		ln := testenv.Listen(t, l5net.Listen, anyPort)
		readable := func() bool { return sock.Readable(ln.(syscall.Conn)) }
		for range 2 {
			require.False(t, readable())
			var dialed []net.Conn
			for range 3 {
				dialed = append(dialed, testenv.Dial(t, l5net.Dial, ln.Addr().String()))
				require.Eventually(t, readable, testenv.Patience, time.Millisecond)
			}
			for _, c := range dialed {
				require.Eventually(t, readable, testenv.Patience, time.Millisecond)
				accepted := testenv.Accept(t, ln)
				testenv.OnSHM(t, c, accepted)
				testenv.Talk(t, c, accepted)
			}
		}
		require.False(t, readable())
	})
}
