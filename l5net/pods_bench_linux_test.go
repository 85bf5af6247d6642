package l5net_test

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/sys/sock"
	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/l5net"
)

// BenchmarkDialBetweenPods reports the median time of a dial, a round trip and a close.
// The cases take turns, once for each iteration.
func BenchmarkDialBetweenPods(b *testing.B) {
	type turn struct {
		name   string
		client *testenv.Peer
		dials  testenv.Dials
		took   []time.Duration
	}
	var turns []*turn
	add := func(name string, client, server *testenv.Peer, d testenv.Dials) {
		if d.Count = 300; d.Transport == l5net.TCP {
			server.ListenPlain(d.Address)
		} else {
			server.Listen(d.Address)
		}
		server.EchoBytes()
		turns = append(turns, &turn{name: name, client: client, dials: d})
	}

	crowded := testenv.ShortDir(b)
	for i := range 1000 {
		door, _, err := sock.Dir(crowded).Publish(netip.AddrPortFrom(netip.AddrFrom4([4]byte{10, 0, byte(i >> 8), byte(i)}), 7000))
		require.NoError(b, err)
		b.Cleanup(door.Close)
	}
	for name, dir := range map[string]string{"pods": testenv.ShortDir(b), "crowded": crowded} {
		client, server := pods(b, dir)
		add(name+"-shm", client, server, testenv.Dials{Address: "192.0.2.2:7000", Transport: l5net.SHM})
		add(name+"-plain-server", client, server, testenv.Dials{Address: "192.0.2.2:7001"})
	}
	client, server := testenv.TwoHosts(b)
	add("pods-tcp", client, server, testenv.Dials{Address: "192.0.2.2:7000", Plain: true})
	add("no-dir-plain-server", client, server, testenv.Dials{Address: "192.0.2.2:7001"})
	beside := server.StartBeside(b)
	add("one-namespace-shm", beside, server, testenv.Dials{Address: "192.0.2.2:7002", Transport: l5net.SHM})
	add("one-namespace-tcp", beside, server, testenv.Dials{Address: "192.0.2.2:7003", Plain: true})

	for b.Loop() {
		for _, t := range turns {
			t.took = append(t.took, t.client.Time(t.dials)/time.Duration(t.dials.Count))
		}
	}
	for _, t := range turns {
		slices.Sort(t.took)
		b.ReportMetric(float64(t.took[len(t.took)/2])/1e3, "µs/"+t.name)
	}
}
