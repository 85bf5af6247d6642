// Package l5prom exports l5net's counts to Prometheus:
//
//	prometheus.MustRegister(l5prom.NewCollector())
//
// It is a module of its own, so that l5net does not depend on Prometheus's client.
package l5prom

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/l5net/l5/l5net"
)

// NewCollector returns a collector of [l5net.Snapshot], whose metrics begin with
// "l5net_". They count the whole process, so a registry takes only one.
func NewCollector() prometheus.Collector {
	return &collector{
		snapshot:    l5net.Snapshot,
		connections: counter("connections_total", "Connections made.", "transport"),
		fallbacks:   counter("fallbacks_total", "Connections that fell back to TCP or a Unix socket.", "reason"),
		dropped:     counter("dropped_total", "Connections reset in mid-handshake, or by strict mode."),
		open:        gauge("open_connections", "Upgraded connections that are open.", "transport"),
		read:        counter("read_bytes_total", "Bytes read from upgraded connections.", "transport"),
		written:     counter("written_bytes_total", "Bytes written to upgraded connections.", "transport"),
		buffer:      gauge("buffer_bytes", "Memory for the buffers of upgraded connections."),
		locked:      gauge("locked_bytes", "Memory locked for RDMA."),
	}
}

// A collector takes one snapshot for each scrape.
type collector struct {
	snapshot func() l5net.Stats

	connections, fallbacks, dropped, open, read, written, buffer, locked metric
}

func (c *collector) Describe(ch chan<- *prometheus.Desc) {
	for _, m := range []metric{c.connections, c.fallbacks, c.dropped, c.open, c.read, c.written, c.buffer, c.locked} {
		ch <- m.desc
	}
}

func (c *collector) Collect(ch chan<- prometheus.Metric) {
	stats := c.snapshot()
	c.connections.sendEach(ch, stats.Connections)
	for reason, n := range stats.Fallbacks {
		c.fallbacks.send(ch, n, reason)
	}
	c.dropped.send(ch, stats.Dropped)
	c.open.sendEach(ch, stats.Open)
	c.read.sendEach(ch, stats.BytesRead)
	c.written.sendEach(ch, stats.BytesWritten)
	c.buffer.send(ch, stats.BufferBytes)
	c.locked.send(ch, stats.LockedBytes)
}

type metric struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
}

func counter(name, help string, labels ...string) metric {
	return metric{prometheus.NewDesc("l5net_"+name, help, labels, nil), prometheus.CounterValue}
}

func gauge(name, help string, labels ...string) metric {
	return metric{prometheus.NewDesc("l5net_"+name, help, labels, nil), prometheus.GaugeValue}
}

func (m metric) send(ch chan<- prometheus.Metric, n int64, labels ...string) {
	ch <- prometheus.MustNewConstMetric(m.desc, m.kind, float64(n), labels...)
}

func (m metric) sendEach(ch chan<- prometheus.Metric, counts map[l5net.Transport]int64) {
	for transport, n := range counts {
		m.send(ch, n, transport.String())
	}
}
