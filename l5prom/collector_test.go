package l5prom

import (
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/l5net"
)

// page returns what a scrape of c gets from a pedantic registry.
func page(t *testing.T, c prometheus.Collector) string {
	t.Helper()
	registry := prometheus.NewPedanticRegistry()
	require.NoError(t, registry.Register(c))
	reply := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	require.Equal(t, http.StatusOK, reply.Code, reply.Body)
	return reply.Body.String()
}

// scrape returns the value of each series.
func scrape(t *testing.T, c prometheus.Collector) map[string]float64 {
	t.Helper()
	values := map[string]float64{}
	for line := range strings.Lines(page(t, c)) {
		if series, text, _ := strings.Cut(strings.TrimSpace(line), " "); series != "#" {
			value, err := strconv.ParseFloat(text, 64)
			require.NoError(t, err, line)
			values[series] = value
		}
	}
	return values
}

// numbered returns a collector of Stats in which each field has its own number.
func numbered(t *testing.T) (c *collector, numbers map[string]float64) {
	var stats l5net.Stats
	numbers = map[string]float64{}
	for field, value := range reflect.ValueOf(&stats).Elem().Fields() {
		n := int64(len(numbers) + 1)
		numbers[field.Name] = float64(n)
		switch p := value.Addr().Interface().(type) {
		case *int64:
			*p = n
		case *map[l5net.Transport]int64:
			*p = map[l5net.Transport]int64{l5net.SHM: n}
		case *map[string]int64:
			*p = map[string]int64{"plain_peer": n}
		default:
			t.Fatalf("Stats.%s has a type that no metric has", field.Name)
		}
	}
	c = NewCollector().(*collector)
	c.snapshot = func() l5net.Stats { return stats }
	return c, numbers
}

func TestEachFieldOfStatsHasItsMetric(t *testing.T) {
	series := map[string]string{
		"Connections":  `l5net_connections_total{transport="shm"}`,
		"Fallbacks":    `l5net_fallbacks_total{reason="plain_peer"}`,
		"Dropped":      `l5net_dropped_total`,
		"Open":         `l5net_open_connections{transport="shm"}`,
		"BytesRead":    `l5net_read_bytes_total{transport="shm"}`,
		"BytesWritten": `l5net_written_bytes_total{transport="shm"}`,
		"BufferBytes":  `l5net_buffer_bytes`,
		"LockedBytes":  `l5net_locked_bytes`,
	}
	c, numbers := numbered(t)
	want := map[string]float64{}
	for field, n := range numbers {
		require.Contains(t, series, field, "Stats.%s has no metric", field)
		want[series[field]] = n
	}
	require.Equal(t, want, scrape(t, c))
}

func TestTheMetricsPassPromlint(t *testing.T) {
	c, _ := numbered(t)
	problems, err := promlint.New(strings.NewReader(page(t, c))).Lint()
	require.NoError(t, err)
	require.Empty(t, problems)
}

func TestTheManualListsEachMetric(t *testing.T) {
	manual, err := os.ReadFile("../docs/libraries.md")
	require.NoError(t, err)
	c, _ := numbered(t)
	for line := range strings.Lines(page(t, c)) {
		if words := strings.Fields(line); words[1] == "TYPE" {
			require.Contains(t, string(manual), "| `"+words[2]+"` | "+words[3]+" |")
		}
	}
}
