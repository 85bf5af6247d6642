package l5net_test

import (
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/internal/wire"
	"github.com/l5net/l5/l5net"
)

func TestPlainPeersNoticeNothing(t *testing.T) {
	for _, plain := range []string{"client", "server"} {
		for _, first := range []string{"client", "server"} {
			t.Run("plain "+plain+", "+first+" first", func(t *testing.T) {
				dial, listen := net.Dial, l5net.Listen
				if plain == "server" {
					dial, listen = l5net.Dial, net.Listen
				}
				ln := testenv.Listen(t, listen, anyPort)
				client := testenv.Dial(t, dial, ln.Addr().String())
				server := testenv.Accept(t, ln)
				testenv.OnTCP(t, l5net.ErrPlainPeer, map[string]net.Conn{"client": server, "server": client}[plain])

				if first == "client" {
					testenv.Talk(t, client, server)
				} else {
					testenv.Talk(t, server, client)
				}
				require.NoError(t, client.(*net.TCPConn).CloseWrite())
				testenv.HearEOF(t, server)
				require.NoError(t, server.Close())
				testenv.HearEOF(t, client)

				// An extra connection would be queued ahead of this one.
				marker := testenv.Dial(t, net.Dial, ln.Addr().String())
				require.Equal(t, marker.LocalAddr().String(), testenv.Accept(t, ln).RemoteAddr().String())
			})
		}
	}
}

func TestPlainClientMaySendWhatLooksLikeAHello(t *testing.T) {
	ln := testenv.Listen(t, l5net.Listen, anyPort)
	lookalike := string(wire.Hello{}.Frame().Append(nil))
	testenv.Say(t, testenv.Dial(t, net.Dial, ln.Addr().String()), lookalike)
	server := testenv.Accept(t, ln)
	testenv.OnTCP(t, l5net.ErrPlainPeer, server)
	testenv.Hear(t, server, lookalike)
}

func TestSilentClientsDelayNobodyAndOrderIsKept(t *testing.T) {
	ln := testenv.Listen(t, l5net.Listen, anyPort)
	var clients []net.Conn
	for i := range 40 {
		clients = append(clients, testenv.Dial(t, []testenv.DialFunc{net.Dial, l5net.Dial}[i%2], ln.Addr().String()))
	}
	for i, client := range clients {
		server := testenv.Accept(t, ln)
		require.Equal(t, client.LocalAddr().String(), server.RemoteAddr().String())
		if i%2 == 0 {
			testenv.OnTCP(t, l5net.ErrPlainPeer, server)
		} else {
			testenv.OnSHM(t, client, server)
		}
	}
}

func TestConcurrentDialsFindTheirOwnPeers(t *testing.T) {
	ln := testenv.Listen(t, l5net.Listen, anyPort)
	var dials, accepts []*testenv.Call
	for range 32 {
		dials = append(dials, testenv.GoDial(t, l5net.Dial, ln.Addr().String()))
		accepts = append(accepts, testenv.Go(t, ln.Accept))
	}
	for _, dial := range dials {
		client := dial.Conn()
		testenv.OnSHM(t, client)
		testenv.Say(t, client, client.LocalAddr().String())
	}
	for _, accept := range accepts {
		server := accept.Conn()
		testenv.OnSHM(t, server)
		testenv.Hear(t, server, server.RemoteAddr().String())
	}
}

func TestRelayIsNotBypassed(t *testing.T) {
	ln := testenv.Listen(t, l5net.Listen, anyPort)
	relay := testenv.Listen(t, net.Listen, anyPort)
	client := testenv.Dial(t, l5net.Dial, relay.Addr().String())
	front, back := testenv.Accept(t, relay), testenv.Dial(t, net.Dial, ln.Addr().String())
	go func() { _, _ = io.Copy(back, front) }()
	go func() { _, _ = io.Copy(front, back) }()

	server := testenv.Accept(t, ln)
	testenv.OnTCP(t, l5net.ErrPlainPeer, client, server)
	testenv.Talk(t, client, server)
}

func TestWorkAheadOfAcceptIsBounded(t *testing.T) {
	const backlog, batch = 1024, 64
	ln := testenv.Listen(t, l5net.Listen, anyPort)
	// Each knock makes the listener take in the plain clients ahead of it.
	for range backlog / batch {
		for range batch - 1 {
			testenv.Dial(t, net.Dial, ln.Addr().String())
		}
		testenv.OnSHM(t, testenv.Dial(t, l5net.Dial, ln.Addr().String()))
	}
	client := testenv.Dial(t, l5net.Dial, ln.Addr().String())
	for range backlog {
		require.NoError(t, testenv.Accept(t, ln).Close())
	}
	server := testenv.Accept(t, ln)
	testenv.OnTCP(t, l5net.ErrLimit, client, server)
	testenv.Talk(t, client, server)
	upgrades(t, l5net.Dial, ln)
}
