//go:build rdmadevice

package rdmatest

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/l5net"
)

// Guest a loses its device while it holds a listener, and connections that it
// has dialed and accepted. It closes none of them.
func TestGuestsDeviceRemoved(t *testing.T) {
	a, b := guests(t)
	device := labDriver() + "0"
	add := fmt.Sprintf("rdma link show %[1]s/1 || rdma link add %[1]s type %[2]s netdev eth0", device, labDriver())
	admin := a.alter(t, "true", add)
	near, far, onlyListens := a.start(t), b.start(t), a.start(t)
	door, idleDoor := Endpoint{Address: near.listen()}, Endpoint{Address: onlyListens.listen()}

	idleB, idleA := far.upgrade(near, door)
	unreadB, unreadA := far.upgrade(near, door)
	fullA, fullB := near.upgrade(far, Endpoint{Address: far.listen()})
	for _, e := range []end{idleB, fullB} {
		call[None](far, "ProbeOften", e.ID)
	}
	require.Equal(t, intact(note, complete), unreadB.beginSend(note)())
	sentA, sentB := floods(fullA, fullB)
	blocked := []func() Outcome{idleA.beginReceive(1), idleB.beginReceive(1), sentA, sentB}

	admin.run("rdma link delete " + device)
	for i, wait := range blocked {
		require.Equal(t, reset, wait().End, "blocked call %d", i)
	}
	idleA.ends(reset)
	idleB.ends(reset)
	require.Equal(t, intact(note, reset), unreadA.beginReceive(note+1)())
	fullA.resetInFlood()
	fullB.resetInFlood()

	dialed, accepted := far.connect(onlyListens, idleDoor)
	require.Equal(t, l5net.TCP, dialed.Transport)
	converse(dialed, accepted)

	admin.run(add)
	eventually(t, "the port to be active", func() bool { return call[bool](admin, "HasPort", None{}) })
	converse(near.upgrade(far, Endpoint{Address: far.listen()}))
	for _, e := range []end{idleA, unreadA, fullA} {
		e.close()
	}
}
