package libraries_test

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/l5net"
)

// scrape returns the value of each series.
func scrape(t *testing.T, server *httptest.Server) map[string]float64 {
	t.Helper()
	resp, err := server.Client().Get(server.URL)
	require.NoError(t, err)
	defer resp.Body.Close()
	page, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, resp.StatusCode, "%s", page)

	values := map[string]float64{}
	for line := range strings.Lines(string(page)) {
		if series, value, _ := strings.Cut(strings.TrimSpace(line), " "); series != "#" {
			values[series], err = strconv.ParseFloat(value, 64)
			require.NoError(t, err, line)
		}
	}
	return values
}

func TestPrometheusScrapesTheSnapshot(t *testing.T) {
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(collector{})
	server := httptest.NewServer(promhttp.HandlerFor(registry, promhttp.HandlerOpts{})) // plain, so not counted
	defer server.Close()
	before := scrape(t, server)

	ln := testenv.Listen(t, l5net.Listen, "127.0.0.1:0")
	dialed := testenv.Dial(t, l5net.Dial, ln.Addr().String())
	accepted := testenv.Accept(t, ln)
	testenv.OnSHM(t, dialed, accepted)
	testenv.Say(t, dialed, "read, unread")
	testenv.Hear(t, accepted, "read")
	plain := testenv.Listen(t, net.Listen, "127.0.0.1:0")
	testenv.OnTCP(t, l5net.ErrPlainPeer, testenv.Dial(t, l5net.Dial, plain.Addr().String()))

	after := scrape(t, server)
	for series, growth := range map[string]float64{
		`l5net_connections_total{transport="shm"}`:   2,
		`l5net_connections_total{transport="tcp"}`:   1,
		`l5net_fallbacks_total{reason="plain_peer"}`: 1,
		`l5net_dropped_total`:                        0,
		`l5net_written_bytes_total{transport="shm"}`: 12,
		`l5net_read_bytes_total{transport="shm"}`:    4,
	} {
		assert.Contains(t, after, series)
		assert.Equal(t, growth, after[series]-before[series], series)
	}
	// An earlier test's connections may still be closing.
	assert.GreaterOrEqual(t, after[`l5net_open_connections{transport="shm"}`], 2.0)
	assert.Positive(t, after["l5net_buffer_bytes"])
}
