package l5net_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/l5net"
)

// warmPeers have been through one connection, and so have opened whatever a
// process opens once. They have no peering for address.
func warmPeers(t *testing.T) (client, server *testenv.Peer, address string) {
	client, server = testenv.Start(t), testenv.Start(t)
	peersUpgrade(t, client, server, server.Listen(anyPort))
	return client, server, server.Listen(anyPort)
}

// First contact takes three descriptors at each end: TCP, the knock, the memory.
// A Unix socket makes do with the first two.
func TestDialerWithFewDescriptors(t *testing.T) {
	for spare, atServer := range map[int]error{1: l5net.ErrPlainPeer, 2: l5net.ErrSystem, 3: nil} {
		t.Run(fmt.Sprint(spare), func(t *testing.T) {
			client, server, address := warmPeers(t)
			client.SpareDescriptors(spare)
			if atServer == nil {
				peersUpgrade(t, client, server, address)
				return
			}
			on := map[int]l5net.Transport{1: l5net.TCP, 2: l5net.Unix}[spare]
			client.Dial(address).On(t, on, l5net.ErrSystem)
			server.Accept().On(t, on, atServer)
			client.Talk(server)
		})
	}
}

// Where package net's Accept would succeed, so must this one.
func TestListenerWithFewDescriptors(t *testing.T) {
	for spare := 1; spare <= 4; spare++ {
		for _, waiting := range []bool{true, false} {
			t.Run(fmt.Sprintf("%d, Accept waiting %v", spare, waiting), func(t *testing.T) {
				client, server, address := warmPeers(t)
				server.SpareDescriptors(spare)
				accept := server.Accept
				if waiting {
					accept = server.GoAccept()
				}
				dialed, accepted := client.Dial(address), accept()
				client.Talk(server)

				// Even an accept4 that finds nothing holds a descriptor for a
				// moment, so the edge is not sharp.
				switch {
				case spare == 4, spare == 3 && dialed.Transport == l5net.SHM:
					dialed.OnSHM(t)
					accepted.OnSHM(t)
					return
				case spare > 1 && dialed.Transport == l5net.Unix:
					dialed.On(t, l5net.Unix, l5net.ErrSystem)
					accepted.On(t, l5net.Unix, l5net.ErrSystem)
					return
				case spare == 1 && dialed.Reason == l5net.ErrNoAnswer: //nolint:errorlint // a bare kind
					dialed.OnTCP(t, l5net.ErrNoAnswer) // no descriptor was left for a decline
				default:
					dialed.OnTCP(t, l5net.ErrSystem)
				}
				accepted.OnTCP(t, l5net.ErrSystem)
			})
		}
	}
}

func TestALaterConnectionTakesOneDescriptor(t *testing.T) {
	const conns = 50
	client, server, address := warmPeers(t)
	peersUpgrade(t, client, server, address)
	count := func() [2]int { return [...]int{len(descriptors(t, client.PID())), len(descriptors(t, server.PID()))} }
	before := count()
	for range conns {
		peersUpgrade(t, client, server, address)
	}
	require.Eventually(t, func() bool { return count() == [...]int{before[0] + conns, before[1] + conns} },
		testenv.Patience, time.Millisecond, "the door drops the last nudge")
}

// The listener is not in Accept, and the dialer has nothing left to tell it with.
func TestALaterDialWithItsLastDescriptor(t *testing.T) {
	client, server, address := warmPeers(t)
	peersUpgrade(t, client, server, address)
	client.SpareDescriptors(1)
	client.Dial(address).OnTCP(t, l5net.ErrSystem)
	server.Accept().OnTCP(t, l5net.ErrNoAnswer)
	client.Talk(server)
}

// Each connection on a Unix socket takes an extra descriptor.
func TestBudgetLeavesDescriptorsForTheApplication(t *testing.T) {
	const limit = 90
	for _, end := range []string{"client", "server"} {
		t.Run(end, func(t *testing.T) {
			client, server, address := warmPeers(t)
			client.Setenv("L5NET_TRANSPORTS", "unix,tcp")
			limited := map[string]*testenv.Peer{"client": client, "server": server}[end]
			limited.LimitDescriptors(limit)
			for upgraded := 0; ; upgraded++ {
				dialed, accepted := client.Dial(address), server.Accept()
				client.Talk(server)
				if dialed.Transport == l5net.TCP {
					dialed.OnTCP(t, l5net.ErrLimit)
					accepted.OnTCP(t, l5net.ErrLimit)
					require.InDelta(t, limit/3-4, upgraded, 2, "the warm peering and the handshake hold the rest")
					return
				}
				accepted.On(t, l5net.Unix, l5net.ErrDisabled)
			}
		})
	}
}

// The application does not accept, as behind a netutil.LimitListener that is full.
func TestConnectionsAheadOfAcceptCountAgainstTheBudget(t *testing.T) {
	const limit = 90
	client, server, address := warmPeers(t)
	server.LimitDescriptors(limit)
	before, upgraded := len(descriptors(t, server.PID())), 0
	for range 2 * limit {
		if dialed := client.Dial(address); dialed.Transport == l5net.SHM {
			upgraded++
		} else {
			dialed.OnTCP(t, l5net.ErrLimit)
		}
	}
	require.InDelta(t, limit/3-4, upgraded, 2)
	require.LessOrEqual(t, len(descriptors(t, server.PID())), before+limit/3)
	for range upgraded {
		server.Accept().OnSHM(t)
	}
	server.Accept().OnTCP(t, l5net.ErrLimit)
}
