//go:build rdmadevice

package rdmatest

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/l5net"
)

func TestGuestsPacketLoss(t *testing.T) {
	a, b := guests(t)
	dialed, accepted := rdmaPair(t, a, b)
	var admins []*peer
	for _, m := range []machine{a, b} {
		admins = append(admins, m.alter(t, "tc qdisc add dev eth0 root netem loss 2%", "tc qdisc delete dev eth0 root"))
	}
	// Drops are random, so go on until each direction has had some.
	for _, admin := range admins {
		eventually(t, "netem to drop a packet", func() bool {
			exchange(dialed, accepted, 1<<20)
			return !strings.Contains(admin.run("tc -s qdisc show dev eth0"), "(dropped 0,")
		})
	}
	// A lost last packet has no successor to reveal it.
	for range 50 {
		exchange(dialed, accepted, note)
	}
	converse(dialed, accepted)
}

// The dialer's MTU becomes the path's, so the connection is made, and then the
// listener's full-size packets cannot leave. iWARP has TCP's MSS to prevent that.
func TestRoCEUnequalMTUs(t *testing.T) {
	a, b := guests(t)
	a.alter(t, "ip link set eth0 mtu 9000", "ip link set eth0 mtu 1500")

	dialed, accepted := pair(a.start(t), b.start(t))
	dialed.onTCP(l5net.ErrNoPath)
	require.Equal(t, l5net.TCP, accepted.Transport)
	exchange(dialed, accepted, 1<<20)
	converse(dialed, accepted)

	dialed, accepted = rdmaPair(t, b, a)
	exchange(dialed, accepted, 1<<20)
}

// Guest a sees its port go down. Guest b sees only silence, which keep-alives
// must turn into the same error.
func TestGuestsLinkDown(t *testing.T) {
	a, b := guests(t)
	if !onIWARP() {
		// rxe leaves its management queue pair in the error state once it has
		// sent on a link that is down. Until the device is made anew, no program
		// can connect through it.
		a.alter(t, "true", "rdma link delete rxe0 && rdma link add rxe0 type rxe netdev eth0")
	}
	client, server := a.start(t), b.start(t)
	e := Endpoint{Address: server.listen()}
	connect := func() (dialed, accepted end) {
		dialed, accepted = client.upgrade(server, e)
		call[None](server, "ProbeOften", accepted.ID)
		return dialed, accepted
	}

	idleA, idleB := connect()
	blocked := []func() Outcome{idleA.beginReceive(1), idleB.beginReceive(1)}
	fullA, fullB := connect()
	blocked = append(blocked, fullA.beginSend(flood), fullB.beginSend(flood))
	for _, e := range []end{fullA, fullB} {
		require.Equal(t, intact(note, complete), e.beginReceive(note)(), "the Write has begun")
	}

	admin := a.alter(t, "ip link set eth0 down", "ip link set eth0 up")
	for i, wait := range blocked {
		require.Equal(t, reset, wait().End, "blocked call %d", i)
	}
	idleA.ends(reset)
	idleB.ends(reset)
	fullA.resetInFlood()
	fullB.resetInFlood()

	// A plain connection waits until packets pass again.
	admin.run("ip link set eth0 up")
	converse(client.connect(server, Endpoint{e.Address, true}))
	eventually(t, "a new connection to work as the driver allows", func() bool {
		dialed, accepted := client.connect(server, e)
		converse(dialed, accepted)
		return dialed.Transport == l5net.RDMA || !onIWARP()
	})
}
