package spin

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/l5net/l5/internal/sys/cgroup"
	"github.com/l5net/l5/internal/sys/mono"
)

// spareCPU reports whether a polling goroutine leaves a CPU for the rest.
func spareCPU() bool { return runtime.GOMAXPROCS(0) > 1 && runtime.NumCPU() > 1 && quota() >= 2 }

// The runtime follows the cgroup's quota too, but never takes GOMAXPROCS below 2.
var quota = sync.OnceValue(cgroup.CPUs)

// A thread that yields to a CPU-bound one loses a whole time slice, where a
// sleeper would have been woken ahead of it. So when yields keep taking that
// long, the process backs off from polling for a while, and for twice as long
// each time that the other thread is still there afterwards.
const (
	slowYield  = time.Millisecond
	maxLost    = 8 * time.Millisecond
	minBackoff = 16 * time.Millisecond
	maxBackoff = 256 * time.Millisecond

	// decay is how much time must pass to cancel a unit of lost time.
	decay = 3
)

// Racing callers can lose an update, which only blurs the estimate.
type cpuContention struct {
	clearAt atomic.Int64 // the mono.Now at which no lost time counts any more
	until   atomic.Int64 // the end of the backoff
	length  atomic.Int64 // of the last one
}

var contention cpuContention

func (c *cpuContention) note(began, ended time.Duration) {
	lost := ended - began
	if lost < slowYield {
		return
	}
	// One long pause, as for a stopped process, proves nothing.
	clearAt := max(time.Duration(c.clearAt.Load()), began) + min(lost, maxLost/2)*decay
	c.clearAt.Store(int64(clearAt))
	if clearAt-ended <= maxLost*(decay-1) || c.active(ended) {
		return
	}
	length := minBackoff
	if ended-time.Duration(c.until.Load()) < 2*minBackoff {
		length = min(max(2*time.Duration(c.length.Load()), minBackoff), maxBackoff)
	}
	c.length.Store(int64(length))
	c.until.Store(int64(ended + length))
}

func (c *cpuContention) active(now time.Duration) bool { return int64(now) < c.until.Load() }

// timedYield is yieldCPU, timed for contention. The caller may be waiting for the
// very thread that gets the CPU: the peer's, or one of this process's.
func timedYield(now time.Duration) {
	yieldCPU()
	contention.note(now, mono.Now())
}
