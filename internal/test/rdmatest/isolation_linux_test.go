//go:build rdmadevice

package rdmatest

import (
	"hash/crc32"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/link"
)

// sharingServer returns a listening agent whose links all use one shared
// receive queue, which has 128 receives.
func (m machine) sharingServer(t *testing.T) (*peer, Endpoint) {
	server := m.startOrdinary(t)
	call[None](server, "ShareAll", None{})
	return server, Endpoint{Address: server.listen()}
}

func TestRoCEIsolationFromDryReceives(t *testing.T) {
	const size = 128 << 10 // more than a window, and 24 windows are twice the pool
	a, b := guests(t)
	server, e := b.sharingServer(t)
	client := a.start(t)
	all := client.upgradeMany(server, e, 24)
	refusals := func() string { return client.run("cat /sys/class/infiniband/rxe0/ports/1/hw_counters/rcvd_rnr_err") }

	signal, before := server.stop(), refusals()
	sent := all.dialed.move("SendAll", size)
	eventually(t, "a send to find no receive", func() bool { return refusals() != before })
	// The stop must outlast the queue pair's retries, and the time for which a
	// link that is down waits for news from its TCP socket.
	client.run("sleep 6")
	signal("CONT")
	all.accepted.move("ReceiveAll", size)()
	sent()
	all.exchange(16 << 10)
}

func TestRoCEIsolationFromStalledReader(t *testing.T) {
	const backlog = link.MaxDepth
	a, b := guests(t)
	server, e := b.sharingServer(t)
	client := a.start(t)
	call[None](client, "ShareAll", None{})
	others := client.upgradeMany(server, e, 8)
	writer, stalled := client.upgrade(server, e)

	var sent Outcome
	write := client.client.Go("Agent.Send", Transfer{writer.ID, flood}, &sent, nil)
	eventually(t, "the backlog to fill", func() bool { return server.snapshot().BufferBytes >= backlog })
	others.exchange(256 << 10)
	require.Empty(t, write.Done, "the Write must still wait")
	require.Less(t, server.snapshot().BufferBytes, int64(backlog+256<<10))

	require.Equal(t, intact(flood, complete), stalled.beginReceive(flood)())
	require.NoError(t, client.await(write))
	require.Equal(t, intact(flood, complete), sent)
}

func TestRoCEIsolationByBoundedBuffers(t *testing.T) {
	const size, depth, margin = 1 << 20, 128 << 10, 128 << 10 // the margin has a window
	a, b := guests(t)
	server, e := b.sharingServer(t)
	client := a.start(t)
	others := client.upgradeMany(server, e, 2)
	// stall starts a Write that must wait at depth, and returns a wait for its end.
	stall := func(writer end) (finished func()) {
		var sent Outcome
		write := client.client.Go("Agent.Send", Transfer{writer.ID, size}, &sent, nil)
		eventually(t, "the backlog to fill", func() bool { return server.snapshot().BufferBytes >= depth/2 })
		others.exchange(256 << 10)
		require.Empty(t, write.Done, "the Write must still wait")
		require.LessOrEqual(t, server.snapshot().BufferBytes, int64(depth+margin))
		return func() {
			require.NoError(t, client.await(write))
			require.Equal(t, intact(size, complete), sent)
		}
	}
	writer, reader := client.upgrade(server, e)
	receive := func() { require.Equal(t, intact(size, complete), reader.beginReceive(size)()) }

	call[None](server, "SetBudget", int64(2*depth))
	finished := stall(writer)
	call[None](server, "SetBudget", int64(0))
	finished()
	receive()

	call[None](server, "SetReadBuffer", Transfer{reader.ID, depth / 2})
	finished = stall(writer)
	call[None](server, "SetReadBuffer", Transfer{reader.ID, size})
	finished()
	receive()

	writer, reader = client.upgrade(server, e)
	call[None](client, "SetWriteBuffer", Transfer{writer.ID, depth / 2})
	finished = stall(writer)
	receive()
	finished()
}

// A queue pair that ends in mid-message can take a shared receive with it, so
// more peers die than the pool has receives.
func TestRoCEIsolationFromKilledPeers(t *testing.T) {
	const rounds, each = 5, 32
	a, b := guests(t)
	server, e := b.sharingServer(t)
	survivors := a.start(t).upgradeMany(server, e, 4)
	for range rounds {
		victim := a.start(t)
		doomed := victim.upgradeMany(server, e, each)
		doomed.dialed.begin("SendAll", flood)
		doomed.accepted.move("ReceiveAll", note)() // every Write has begun
		exchanged := survivors.beginExchange(64 << 10)
		victim.kill()
		exchanged()

		rest := doomed.accepted.begin("ReceiveAll", flood)()
		for i, got := range rest {
			part := pattern(8*i + note + got.Size)[8*i+note:]
			require.Equal(t, Outcome{got.Size, crc32.ChecksumIEEE(part), reset}, got)
		}
		call[None](server, "CloseAll", doomed.accepted.transfers(0).IDs)
	}
	survivors.exchange(256 << 10)
}
