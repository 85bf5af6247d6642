package l5prom_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/l5net/l5/l5prom"
)

func ExampleNewCollector() {
	registry := prometheus.NewRegistry()
	registry.MustRegister(l5prom.NewCollector())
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
