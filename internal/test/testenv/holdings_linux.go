package testenv

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/l5net/l5/internal/budget"
)

// Holdings is what a process could leak.
type Holdings struct {
	Descriptors, Goroutines int
	Segments                int // shared mappings of ours
	Mappings                int // all, the runtime's too
	Budgets                 int64
	HeapKiB, PageTablesKiB  int
}

// Measure collects garbage, and fills in h for this process.
func (h *Holdings) Measure() error {
	runtime.GC()
	var heap runtime.MemStats
	runtime.ReadMemStats(&heap)
	err := h.count()
	h.HeapKiB = int(heap.HeapAlloc >> 10)
	return err
}

// count is Measure without the heap.
func (h *Holdings) count() error {
	open, openErr := os.ReadDir("/proc/self/fd")
	maps, mapsErr := os.ReadFile("/proc/self/maps")
	status, statusErr := os.ReadFile("/proc/self/status")
	*h = Holdings{
		Descriptors: len(open),
		Goroutines:  runtime.NumGoroutine(),
		Segments:    strings.Count(string(maps), "memfd:l5"),
		Mappings:    strings.Count(string(maps), "\n"),
		Budgets:     budget.Descriptors.Used() + budget.Mappings.Used() + budget.Buffers.Used() + budget.Locked.Used(),
	}
	_, rest, _ := strings.Cut(string(status), "VmPTE:")
	_, scanErr := fmt.Sscan(rest, &h.PageTablesKiB)
	return errors.Join(openErr, mapsErr, statusErr, scanErr)
}

// Within reports whether h has come back to before. The runtime keeps the
// threads and pools that it once needed, so mappings and heap have a margin.
func (h Holdings) Within(before Holdings) bool {
	return h.Descriptors <= before.Descriptors && h.Goroutines <= before.Goroutines &&
		h.Segments <= before.Segments && h.Budgets <= before.Budgets &&
		h.Mappings <= before.Mappings+100 && h.HeapKiB <= before.HeapKiB+1024
}
