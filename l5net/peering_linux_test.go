package l5net_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/l5net"
)

// peerings returns how many a process has. Each holds one file.
func peerings(t *testing.T, pid int) int {
	return len(slices.DeleteFunc(descriptors(t, pid), func(target string) bool { return !strings.Contains(target, "memfd:l5net") }))
}

func TestLaterDialsShareThePeering(t *testing.T) {
	for name, start := range map[string]func(*testing.T) (client, server *testenv.Peer){
		"one user":  func(t *testing.T) (_, _ *testenv.Peer) { return testenv.Start(t), testenv.Start(t) },
		"two users": func(t *testing.T) (_, _ *testenv.Peer) { return testenv.StartAs(t, 60001), testenv.StartAs(t, 60002) },
		"sidecars": func(t *testing.T) (_, _ *testenv.Peer) {
			return testenv.StartSidecar(t, 60001), testenv.StartSidecar(t, 60002)
		},
		"a shared directory": func(t *testing.T) (_, _ *testenv.Peer) {
			dir := testenv.ShortDir(t)
			return containers(t, dir, dir)
		},
	} {
		t.Run(name, func(t *testing.T) {
			client, server := start(t)
			address := anyPort
			if name == "a shared directory" {
				address = serverAddress
			}
			address = server.Listen(address)
			for range 5 {
				peersUpgrade(t, client, server, address)
			}
			require.Equal(t, 1, peerings(t, client.PID()))
			require.Equal(t, 1, peerings(t, server.PID()))
		})
	}
}

func TestDialsAtOnceMakeOnePeering(t *testing.T) {
	server := testenv.Start(t)
	address := server.Listen(testenv.FreshAddress())
	var dials []*testenv.Call
	for range 200 {
		dials = append(dials, testenv.GoDial(t, l5net.Dial, address))
	}
	for _, dial := range dials {
		testenv.OnSHM(t, dial.Conn())
	}
	require.Equal(t, 1, peerings(t, server.PID()))
}

func TestEachSiblingHasOnePeering(t *testing.T) {
	const siblings = 3
	lc := l5net.ListenConfig{Control: func(_, _ string, socket syscall.RawConn) error {
		return socket.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT, 1) })
	}}
	client, address := testenv.Start(t), anyPort
	type arrival struct {
		net.Conn
		at int
	}
	arrivals, served := make(chan arrival), map[int]int{}
	var accepting sync.WaitGroup
	t.Cleanup(accepting.Wait)
	for i := range siblings { // each joins when the dialer has peerings with the others
		ln := testenv.Listen(t, func(network, address string) (net.Listener, error) { return lc.Listen(t.Context(), network, address) }, address)
		address = ln.Addr().String()
		accepting.Go(func() {
			for c, err := ln.Accept(); err == nil; c, err = ln.Accept() {
				arrivals <- arrival{c, i}
			}
		})
		for served[i] < 5 {
			client.Dial(address).OnSHM(t)
			a := testenv.Await(t, arrivals)
			t.Cleanup(func() { _ = a.Close() })
			client.Say("mine")
			testenv.Hear(t, a, "mine")
			served[a.at]++
		}
	}
	require.Equal(t, siblings, peerings(t, client.PID()))
}

func TestADialFindsWhoeverHasTheAddressNow(t *testing.T) {
	client, address := testenv.Start(t), testenv.ReservePort(t).String()
	killed := testenv.Start(t)
	peersUpgrade(t, client, killed, killed.Listen(address))
	killed.Kill()

	closed := testenv.Listen(t, l5net.Listen, address)
	client.Dial(address).OnSHM(t)
	kept := testenv.Accept(t, closed)
	require.NoError(t, closed.Close())
	client.Say("still here")
	testenv.Hear(t, kept, "still here")

	plain := testenv.Listen(t, net.Listen, address)
	client.Dial(address).OnTCP(t, l5net.ErrPlainPeer)
	client.Say("plain")
	testenv.Hear(t, testenv.Accept(t, plain), "plain")
}

func TestAStoppedListenersAnnouncementsFallBack(t *testing.T) {
	client, server := testenv.Start(t), testenv.Start(t)
	address := server.Listen(anyPort)
	peersUpgrade(t, client, server, address)
	server.Stop()
	client.Dial(address).OnTCP(t, l5net.ErrNoAnswer)
	server.Continue()
	server.Accept().OnTCP(t, l5net.ErrNoAnswer)
	client.Talk(server)
}

// With a listener that never answers, each dial runs out its share of its deadline.
func TestDialsWithAShortDeadlineStillConnect(t *testing.T) {
	server := testenv.Start(t)
	address := server.Listen(anyPort)
	server.Stop()
	ctx, cancel := context.WithTimeout(t.Context(), 900*time.Millisecond)
	defer cancel()
	var dials []*testenv.Call
	for range 50 {
		dials = append(dials, testenv.Go(t, func() (net.Conn, error) { return l5net.DialContext(ctx, "tcp", address) }))
	}
	for _, dial := range dials {
		testenv.OnTCP(t, l5net.ErrNoAnswer, dial.Conn())
	}
}

// A port that is bound before its connect is lost to every other destination.
func TestDialsUseNoMorePortsThanTCPs(t *testing.T) {
	const ports = 20
	host := testenv.StartInNetwork(t)
	host.SetPortRange(40000, 40000+ports-1)
	for i := range 3 {
		address := host.Listen(fmt.Sprint("127.0.0.1:", 7000+i))
		for range ports {
			assert.Equal(t, l5net.SHM, host.Dial(address).Transport)
		}
	}
}

func TestAnAddressThatMovesToAnotherHost(t *testing.T) {
	const floating = "192.0.2.9"
	here, there := testenv.TwoHosts(t)
	here.IP("address add " + floating + "/24 dev wire")
	here.Listen(":7000")
	there.Listen(":7000")
	here.Dial(floating + ":7000").OnSHM(t)

	here.IP("address del " + floating + "/24 dev wire")
	there.IP("address add " + floating + "/24 dev wire")
	for range 2 {
		here.Dial(floating+":7000").OnTCP(t, l5net.ErrPlainPeer)
		there.Accept().OnTCP(t, l5net.ErrPlainPeer)
		here.Talk(there)
	}
}

func TestShortLivedDialersLeaveFewPeerings(t *testing.T) {
	ln := testenv.Listen(t, l5net.Listen, anyPort)
	before := peerings(t, os.Getpid())
	for range 5 {
		client := testenv.Start(t)
		client.Dial(ln.Addr().String()).OnSHM(t)
		require.NoError(t, testenv.Accept(t, ln).Close())
		require.LessOrEqual(t, peerings(t, os.Getpid()), before+1)
		client.Kill()
	}
}
