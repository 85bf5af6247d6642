//go:build rdmadevice && linux && cgo

package verbs

import (
	"flag"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/rdma"
)

var labDriver = os.Getenv("LAB_DRIVER")

// The TestLab tests change the host's devices or know its driver, so only the
// lab's guests run them.
func TestMain(m *testing.M) {
	if labDriver == "" {
		_ = flag.Set("test.skip", "^TestLab")
	}
	m.Run()
}

func run(t *testing.T, command string) string {
	t.Helper()
	require.NotEmpty(t, labDriver, "this is not one of the lab's guests")
	output, err := exec.Command("sh", "-c", command).CombinedOutput()
	require.NoError(t, err, "%s: %s", command, output)
	return string(output)
}

// addSpare gives the third link a device.
func addSpare(t *testing.T) (port rdma.Port) {
	t.Helper()
	name := labDriver + "1"
	run(t, "rdma link add "+name+" type "+labDriver+" netdev eth2")
	require.Eventually(t, func() bool {
		ports, _ := Provider().Ports()
		i := slices.IndexFunc(ports, func(p rdma.Port) bool { return p.Device == name && p.Address.Addr().Is4() })
		if i >= 0 {
			port = ports[i]
		}
		return i >= 0
	}, patience, 50*time.Millisecond)
	return port
}

// useAndRemove deletes s's device under a connection. The deletion ends only
// when this process has let go of the device.
func useAndRemove(t *testing.T, s setup) {
	deleted := make(chan error, 1)
	require.True(t, t.Run("life", func(t *testing.T) {
		dialer, acceptor := s.connect(t)
		require.Equal(t, s.port.Device, dialer.id.Device().Name)
		require.Equal(t, s.port.Address.Addr(), dialer.id.Local().Addr())
		converse(dialer, acceptor)

		go func() { deleted <- exec.Command("rdma", "link", "delete", s.port.Device).Run() }()
		for _, e := range []*end{dialer, acceptor} {
			event := next(t, e.domain.Async())
			e.domain.Async().Ack()
			require.Equal(t, rdma.AsyncEvent{Err: errRemoved}, event)
		}
	}))
	select {
	case err := <-deleted:
		require.NoError(t, err)
	case <-time.After(patience):
		require.Fail(t, "the device is still held")
	}
}

func TestLabADeviceComesBack(t *testing.T) {
	eachWireUp(t, firstPort(t), func(t *testing.T, s setup) {
		s.acceptor = grouped
		for range 3 {
			s.port = addSpare(t)
			useAndRemove(t, s)
		}
	})
}

func TestLabTheSourcePicksTheDevice(t *testing.T) {
	first, spare := firstPort(t), addSpare(t)
	t.Run("resolve", func(t *testing.T) {
		for _, source := range []rdma.Port{first, spare} {
			e := &end{t: t, manager: openManager(t)}
			e.id = newID(t, e.manager, dialerTag)
			require.NoError(t, e.id.ResolveAddress(source.Address.Addr(), netip.AddrPortFrom(source.Address.Addr(), 1), patience))
			e.expect(rdma.AddressResolved)
			require.Equal(t, source.Device, e.id.Device().Name)
			require.Equal(t, source.Address.Addr(), e.id.Local().Addr())
		}
		// The routing table would never refuse, so the source is in use.
		id := newID(t, openManager(t), dialerTag)
		foreign := spare.Address.Addr().Next().Next()
		require.Error(t, id.ResolveAddress(foreign, netip.AddrPortFrom(spare.Address.Addr(), 1), patience))
	})
	useAndRemove(t, setup{port: spare, dialer: private, acceptor: private})
}

func TestLabTypeOfService(t *testing.T) {
	eachWireUp(t, firstPort(t), func(t *testing.T, s setup) {
		s.tos = 0x68
		dialer, acceptor := s.connect(t)
		converse(dialer, acceptor)
		if s.port.IWARP {
			sockets := run(t, "ss -Htn --tos state established")
			require.Contains(t, sockets, "tos:0 ", "siw takes the option, and ignores it")
			require.NotContains(t, sockets, "tos:0x68")
			return
		}
		require.Equal(t, s.tos, dialer.settings().tos)
		require.Equal(t, s.tos, acceptor.settings().tos)
	})
}
