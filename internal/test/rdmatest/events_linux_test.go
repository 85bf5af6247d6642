//go:build rdmadevice

package rdmatest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/l5net"
)

// An outage is the commands that take a port away, and bring it back.
type outage struct{ begin, end func(port) string }

var (
	removal = outage{port.remove, port.add}
	cut     = outage{
		func(p port) string { return p.set("down") },
		func(p port) string {
			if onIWARP() {
				return p.set("up")
			}
			// rxe cannot connect again once it has sent on a link that is down.
			return p.set("up") + " && " + p.remove() + " && " + p.add()
		},
	}
)

func TestGuestsEvents(t *testing.T) {
	t.Run("ListenerLosesDevice", func(t *testing.T) { testOutage(t, removal, false, false) })
	t.Run("DialerLosesPort", func(t *testing.T) { testOutage(t, cut, true, false) })
}

func TestRoCEEventsUnmanaged(t *testing.T) {
	t.Run("DialerLosesDevice", func(t *testing.T) { testOutage(t, removal, true, true) })
	t.Run("ListenerLosesPort", func(t *testing.T) { testOutage(t, cut, false, true) })
}

// testOutage takes guest a's ports away, one after the other. No process closes
// a connection, and TCP goes on working.
func testOutage(t *testing.T, o outage, atDialer, unmanaged bool) {
	a, b := offFabric(t)
	first, second := labPorts()
	a.alter(t, "true", first.set("up")+"; "+first.remove()+"; "+first.add())
	admin := a.addSecondPort(t)
	b.addSecondPort(t)
	near, far := a.start(t), b.start(t)
	if unmanaged {
		call[None](near, "HideManager", None{})
	}
	client, server := far, near
	if atDialer {
		client, server = near, far
	}
	e := Endpoint{Address: server.listen()}
	by := client.spread(server, e, 6, first, second) // private and shared links on each

	fail := func(at port) {
		c, held := by[at.device], near.snapshot().LockedBytes
		reads := []func() []Outcome{c.dialed.begin("ReceiveAll", 1), c.accepted.begin("ReceiveAll", 1)}
		admin.run(o.begin(at))
		for _, wait := range reads {
			for _, got := range wait() {
				require.Equal(t, Outcome{End: reset}, got)
			}
		}
		eventually(t, "memory to be freed", func() bool { return near.snapshot().LockedBytes < held })
	}
	fail(second)
	by[first.device].exchange(16 << 10)
	fresh := client.spread(server, e, 2, first)[first.device]
	for i := range fresh.dialed {
		by[first.device].add(fresh.dialed[i], fresh.accepted[i])
	}

	fail(first)
	eventually(t, "all memory to be freed", func() bool { return near.snapshot().LockedBytes == 0 })
	dialed, accepted := client.connect(server, e)
	dialed.onTCP(l5net.ErrNoDevice)
	accepted.onTCP(l5net.ErrNoDevice)
	converse(dialed, accepted)

	for _, at := range []port{first, second} {
		admin.run(o.end(at))
		admin.awaitPort(at, true)
	}
	client.spread(server, e, 1, first, second)
}
