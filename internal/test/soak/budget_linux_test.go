package soak

import (
	"fmt"
	"log"
	"os"
	"time"

	"github.com/l5net/l5/l5net"
)

const (
	// tightBudget is small enough for a few stalled readers to spend it.
	tightBudget = 16 << 20

	// marginEach is how far each open connection may take a process past its budget.
	marginEach = 256 << 10
)

func tightenBudget() error {
	return os.Setenv("L5NET_BUFFER_BUDGET", fmt.Sprintf("%dMiB", tightBudget>>20))
}

// watchBudget checks the worker's buffers until Rest. A snapshot does not take its
// counts at one instant, so it takes two in a row to fail.
func (w *worker) watchBudget() {
	for wasOver := false; w.running.Load(); time.Sleep(20 * time.Millisecond) {
		stats := l5net.Snapshot()
		bound := int64(tightBudget)
		for _, open := range stats.Open {
			bound += open * marginEach
		}
		over := stats.BufferBytes > bound
		if over && wasOver {
			log.Fatalf("buffers exceed the %d bytes that the budget allows: %+v", bound, stats)
		}
		wasOver = over
	}
}
