package l5prom

import (
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/l5net"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestAScrapeCountsRealConnections(t *testing.T) {
	c := NewCollector()
	before := scrape(t, c)

	ln := testenv.Listen(t, l5net.Listen, "127.0.0.1:0")
	dialed := testenv.Dial(t, l5net.Dial, ln.Addr().String())
	accepted := testenv.Accept(t, ln)
	testenv.OnSHM(t, dialed, accepted)
	testenv.Say(t, dialed, "read, unread")
	testenv.Hear(t, accepted, "read")

	plain := testenv.Listen(t, net.Listen, "127.0.0.1:0").Addr().String()
	testenv.OnTCP(t, l5net.ErrPlainPeer, testenv.Dial(t, l5net.Dial, plain))
	strict := l5net.Dialer{Config: l5net.Config{Transports: []l5net.Transport{l5net.SHM}}}
	require.ErrorIs(t, testenv.GoDial(t, strict.Dial, plain).Err(), l5net.ErrPlainPeer)

	const open = `l5net_open_connections{transport="shm"}`
	after := scrape(t, c)
	for series, growth := range map[string]float64{
		`l5net_connections_total{transport="shm"}`:   2,
		`l5net_connections_total{transport="tcp"}`:   1,
		`l5net_fallbacks_total{reason="plain_peer"}`: 1,
		`l5net_dropped_total`:                        1,
		`l5net_written_bytes_total{transport="shm"}`: 12,
		`l5net_read_bytes_total{transport="shm"}`:    4,
		open: 2,
	} {
		assert.Contains(t, after, series)
		assert.Equal(t, growth, after[series]-before[series], series)
	}
	assert.Positive(t, after["l5net_buffer_bytes"])

	require.NoError(t, dialed.Close())
	require.NoError(t, accepted.Close())
	closed := scrape(t, c)
	assert.Equal(t, before[open], closed[open])
	assert.Equal(t, after[`l5net_written_bytes_total{transport="shm"}`], closed[`l5net_written_bytes_total{transport="shm"}`])
}
