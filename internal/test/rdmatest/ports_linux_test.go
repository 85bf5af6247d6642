//go:build rdmadevice

package rdmatest

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/l5net"
)

// A port is one of a guest's devices, and its interface.
type port struct{ device, iface string }

func labPorts() (first, second port) {
	return port{labDriver() + "0", "eth0"}, port{labDriver() + "1", "eth2"}
}

func (p port) add() string {
	return fmt.Sprintf("rdma link add %s type %s netdev %s", p.device, labDriver(), p.iface)
}

func (p port) remove() string { return "rdma link delete " + p.device }

func (p port) set(state string) string { return "ip link set " + p.iface + " " + state }

func (p *peer) awaitPort(at port, active bool) {
	p.t.Helper()
	eventually(p.t, "the state of "+at.device, func() bool {
		return slices.Contains(call[[]string](p, "ActiveDevices", None{}), at.device) == active
	})
}

// addSecondPort gives m a second device until the test ends.
func (m machine) addSecondPort(t *testing.T) (admin *peer) {
	_, second := labPorts()
	admin = m.alter(t, second.add(), second.remove()+"; "+second.set("up"))
	admin.awaitPort(second, true)
	return admin
}

// offFabric returns the guests at addresses that no device has.
func offFabric(t *testing.T) (a, b machine) {
	const peers = "L5NET_PEERS=198.51.100.0/24"
	a, b = defaultGuests(t)
	a.address, b.address = netip.MustParseAddr("198.51.100.1"), netip.MustParseAddr("198.51.100.2")
	return a.with(peers), b.with(peers)
}

// spread connects until each of the ports has count connections, and returns
// them by device. Turns can be uneven, since a slow port is passed over.
func (p *peer) spread(server *peer, e Endpoint, count int, ports ...port) map[string]*connGroup {
	p.t.Helper()
	by := map[string]*connGroup{}
	for _, at := range ports {
		by[at.device] = &connGroup{}
	}
	eventually(p.t, "connections on each port", func() bool {
		dialed, accepted := p.upgrade(server, e)
		require.Equal(p.t, dialed.Device, accepted.Device)
		require.Contains(p.t, by, dialed.Device)
		by[dialed.Device].add(dialed, accepted)
		return !slices.ContainsFunc(ports, func(at port) bool { return len(by[at.device].dialed) < count })
	})
	for device, c := range by {
		p.t.Logf("%d connections on %s", len(c.dialed), device)
		c.exchange(16 << 10)
	}
	return by
}

func TestGuestsPorts(t *testing.T) {
	a, b := guests(t)
	farA, farB := offFabric(t)
	first, second := labPorts()
	a.addSecondPort(t)
	admin := b.addSecondPort(t)
	uses := func(t *testing.T, dialer, listener machine, ports ...port) {
		client, server := dialer.start(t), listener.start(t)
		client.spread(server, Endpoint{Address: server.listen()}, 3, ports...)
	}
	const devices = "L5NET_RDMA_DEVICES="

	t.Run("Spread", func(t *testing.T) { uses(t, a, b, first, second) })
	t.Run("OtherSubnet", func(t *testing.T) { uses(t, farA, farB, first, second) })
	t.Run("DialerIncludes", func(t *testing.T) { uses(t, farA.with(devices+second.device+":1"), farB, second) })
	t.Run("ListenerExcludes", func(t *testing.T) { uses(t, a, b.with(devices+"^"+second.device), first) })
	t.Run("NoneInCommon", func(t *testing.T) {
		dialed, accepted := pair(farA.with(devices+first.device).start(t), farB.with(devices+second.device).start(t))
		dialed.onTCP(l5net.ErrNoPath)
		converse(dialed, accepted)
	})
	t.Run("UnknownName", func(t *testing.T) {
		p := a.with(devices + "mlx5_0").start(t)
		want := fmt.Sprintf(`"mlx5_0" is no RDMA device or port of this host; allowed: %s:1, %s:1`, first.device, second.device)
		require.ErrorContains(t, p.await(p.client.Go("Agent.Listen", Endpoint{Address: a.anyPort()}, new(string), nil)), want)
		require.ErrorContains(t, p.await(p.client.Go("Agent.Dial", Endpoint{Address: a.start(t).listen()}, &Report{}, nil)), want)
	})

	admin.run(second.set("down"))
	admin.awaitPort(second, false)
	t.Run("DownAtListener", func(t *testing.T) { uses(t, farA, farB, first) })
	t.Run("DownAtDialer", func(t *testing.T) { uses(t, farB, farA, first) })
}

// siw takes the option and ignores it.
func TestRoCEPortsTypeOfService(t *testing.T) {
	const (
		size = 64 << 10
		// Only packets with DSCP 26 reach the first class.
		sorter = "tc qdisc add dev eth0 root handle 1: prio bands 2 priomap 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 && " +
			"tc filter add dev eth0 parent 1: protocol ip u32 match ip tos 0x68 0xfc flowid 1:1"
		tos = "L5NET_RDMA_TOS=104"
	)
	a, b := guests(t)
	admins := []*peer{a.alter(t, sorter, "tc qdisc delete dev eth0 root"), b.alter(t, sorter, "tc qdisc delete dev eth0 root")}
	marked := func(t *testing.T) (bytes [2]int) {
		for i, admin := range admins {
			_, count, _ := strings.Cut(admin.run("tc -s class show dev eth0 classid 1:1"), "Sent ")
			_, err := fmt.Sscan(count, &bytes[i])
			require.NoError(t, err)
		}
		return bytes
	}
	carries := func(t *testing.T, client, server *peer, want bool) {
		before := marked(t)
		dialed, accepted := client.upgrade(server, Endpoint{Address: server.listen()})
		exchange(dialed, accepted, size)
		for i, after := range marked(t) {
			require.Equal(t, want, after-before[i] >= size, "%v sent %d marked bytes", admins[i].address, after-before[i])
		}
	}
	t.Run("Unset", func(t *testing.T) { carries(t, a.start(t), b.start(t), false) })
	a, b = a.with(tos), b.with(tos)
	t.Run("Knock", func(t *testing.T) { carries(t, a.start(t), b.start(t), true) })
	a, b = a.with(declared), b.with(declared)
	t.Run("Declared", func(t *testing.T) { carries(t, a.start(t), b.start(t), true) })
	t.Run("Unmanaged", func(t *testing.T) { carries(t, a.startWithoutManager(t), b.start(t), true) })
}
