package libraries_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/l5net/l5/l5net"
)

var (
	connectionsDesc = describe("connections_total", "Connections made.", "transport")
	fallbacksDesc   = describe("fallbacks_total", "Connections that fell back.", "reason")
	droppedDesc     = describe("dropped_total", "Connections reset in mid-handshake, or by strict mode.")
	openDesc        = describe("open_connections", "Upgraded connections that are open.", "transport")
	readDesc        = describe("read_bytes_total", "Bytes read from upgraded connections.", "transport")
	writtenDesc     = describe("written_bytes_total", "Bytes written to upgraded connections.", "transport")
	bufferDesc      = describe("buffer_bytes", "Memory for the buffers of upgraded connections.")
	lockedDesc      = describe("locked_bytes", "Memory locked for RDMA.")
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("l5net_"+name, help, labels, nil)
}

// collector takes one snapshot for each scrape.
type collector struct{}

func (collector) Describe(ch chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{
		connectionsDesc, fallbacksDesc, droppedDesc, openDesc, readDesc, writtenDesc, bufferDesc, lockedDesc,
	} {
		ch <- desc
	}
}

func (collector) Collect(ch chan<- prometheus.Metric) {
	send := func(desc *prometheus.Desc, kind prometheus.ValueType, n int64, labels ...string) {
		ch <- prometheus.MustNewConstMetric(desc, kind, float64(n), labels...)
	}
	sendEach := func(desc *prometheus.Desc, kind prometheus.ValueType, counts map[l5net.Transport]int64) {
		for transport, n := range counts {
			send(desc, kind, n, transport.String())
		}
	}
	stats := l5net.Snapshot()
	sendEach(connectionsDesc, prometheus.CounterValue, stats.Connections)
	for reason, n := range stats.Fallbacks {
		send(fallbacksDesc, prometheus.CounterValue, n, reason)
	}
	send(droppedDesc, prometheus.CounterValue, stats.Dropped)
	sendEach(openDesc, prometheus.GaugeValue, stats.Open)
	sendEach(readDesc, prometheus.CounterValue, stats.BytesRead)
	sendEach(writtenDesc, prometheus.CounterValue, stats.BytesWritten)
	send(bufferDesc, prometheus.GaugeValue, stats.BufferBytes)
	send(lockedDesc, prometheus.GaugeValue, stats.LockedBytes)
}

func Example_prometheus() {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{}) // added
	metrics := promhttp.HandlerFor(registry, promhttp.HandlerOpts{})

	page := httptest.NewRecorder()
	metrics.ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for line := range strings.Lines(page.Body.String()) {
		if strings.Contains(line, "l5net_locked_bytes") {
			fmt.Print(line)
		}
	}
	// Output:
	// # HELP l5net_locked_bytes Memory locked for RDMA.
	// # TYPE l5net_locked_bytes gauge
	// l5net_locked_bytes 0
}
