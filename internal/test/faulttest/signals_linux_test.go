//go:build amd64 || arm64

package faulttest

import (
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/sys/sock"
	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/l5net"
)

const anyPort = "127.0.0.1:0"

var inOldGVisor = map[string]sandbox{"gVisor": oldGVisor}

// sleepyPair returns the ends of a connection whose every wait is a sleep.
func sleepyPair(t *testing.T, transport l5net.Transport) (dialed, accepted net.Conn) {
	t.Setenv("L5NET_SPIN", "off")
	t.Setenv("L5NET_TRANSPORTS", transport.String())
	ln := testenv.Listen(t, l5net.Listen, anyPort)
	dialed, accepted = testenv.Dial(t, l5net.Dial, ln.Addr().String()), testenv.Accept(t, ln)
	require.Equal(t, transport, l5net.Inspect(dialed).Transport)
	require.Equal(t, transport, l5net.Inspect(accepted).Transport)
	return dialed, accepted
}

// echo has readers sleep for bytes, well past the trial of signals, and then writers
// for room.
func echo(t *testing.T, dialed, accepted net.Conn) {
	go io.Copy(struct{ io.Writer }{accepted}, struct{ io.Reader }{accepted}) //nolint:errcheck // the echo would be missing
	for range 100 {
		testenv.Say(t, dialed, "again")
		testenv.Hear(t, dialed, "again")
	}
	const size = 1 << 20
	require.NoError(t, dialed.(interface{ SetWriteBuffer(int) error }).SetWriteBuffer(1))
	go dialed.Write(make([]byte, size)) //nolint:errcheck // likewise
	_, err := io.CopyN(io.Discard, dialed, size)
	require.NoError(t, err)
}

func TestEverySleepWakes(t *testing.T) {
	// The release must not be what tells.
	inEach(t, map[string]sandbox{"gVisor": oldGVisor, "unnamed": {edgeOnlyWhenEmpty}}, func(t *testing.T) {
		for _, transport := range []l5net.Transport{l5net.SHM, l5net.Unix} {
			dialed, accepted := sleepyPair(t, transport)
			echo(t, dialed, accepted)
		}
	})
}

func TestAFailedTrialOfSignals(t *testing.T) {
	inEach(t, map[string]sandbox{
		"socketpair": {edgeOnlyWhenEmpty, forbidden(unix.SYS_SOCKETPAIR)},
		"shutdown":   {forbidden(unix.SYS_SHUTDOWN)},
	}, func(t *testing.T) {
		dialed, accepted := sleepyPair(t, l5net.SHM)
		echo(t, dialed, accepted)
		require.False(t, sock.SignalsFully())
	})
}

func TestAPeersDeathEndsARead(t *testing.T) {
	inEach(t, map[string]sandbox{"gVisor": oldGVisor, "unnamed": {noHangUpEvents}}, func(t *testing.T) {
		server := testenv.Start(t)
		c := testenv.Dial(t, l5net.Dial, server.Listen(anyPort))
		testenv.OnSHM(t, c)
		server.Accept().OnSHM(t)
		for range 100 { // which gets to the trial
			require.False(t, sock.SignalsFully())
		}
		server.Say("last words")
		server.Kill()
		testenv.Hear(t, c, "last words")
		testenv.HearEOF(t, c)
	})
}

// A call that does not sleep finds the last ring still in the socket.
func TestACloseShowsBehindUnreadBytes(t *testing.T) {
	inEach(t, inOldGVisor, func(t *testing.T) {
		a, b, err := sock.Pair()
		require.NoError(t, err)
		defer b.Close()
		require.False(t, b.HungUp())
		require.Zero(t, sock.SendByte(a.FD()))
		require.False(t, b.HungUp())
		require.False(t, a.Readable(), "asking has sent something")
		a.Close()
		require.True(t, b.HungUp())
	})
}

func TestASiblingTakesTheDoorOver(t *testing.T) {
	inEach(t, inOldGVisor, func(t *testing.T) {
		lc := l5net.ListenConfig{Control: testenv.ReusePort}
		listen := func(network, address string) (net.Listener, error) { return lc.Listen(t.Context(), network, address) }
		first := testenv.Listen(t, listen, anyPort)
		address := first.Addr().String()
		second := testenv.Listen(t, listen, address)
		require.NoError(t, first.Close())
		require.Eventually(t, func() bool {
			door, _, err := sock.Dial("@l5net/" + address)
			if err == nil {
				door.Close()
			}
			return err == nil
		}, testenv.Patience, time.Millisecond)
		testenv.OnSHM(t, testenv.Dial(t, l5net.Dial, address), testenv.Accept(t, second))
	})
}
