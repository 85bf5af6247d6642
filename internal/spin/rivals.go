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

// A thread that gives way to a CPU-bound one loses a whole time slice, where a
// sleeper would have been woken ahead of it. So when giving way keeps taking
// that long, the process stops polling for a while, and for twice as long each
// time that the rival is still there afterwards.
const (
	slowYield = time.Millisecond
	maxDebt   = 8 * time.Millisecond
	minTruce  = 16 * time.Millisecond
	truce     = 256 * time.Millisecond // the longest

	// forgiveness is how much time must pass to cancel a unit of debt.
	forgiveness = 3
)

// Racing callers can lose an update, which only blurs the estimate.
type rivalry struct {
	clearAt atomic.Int64 // the mono.Now at which the debt is gone
	until   atomic.Int64 // the end of the truce
	length  atomic.Int64 // of the last one
}

var rivals rivalry

func (r *rivalry) note(began, ended time.Duration) {
	lost := ended - began
	if lost < slowYield {
		return
	}
	// One long pause, as for a stopped process, proves nothing.
	clearAt := max(time.Duration(r.clearAt.Load()), began) + min(lost, maxDebt/2)*forgiveness
	r.clearAt.Store(int64(clearAt))
	if clearAt-ended <= maxDebt*(forgiveness-1) || r.active(ended) {
		return
	}
	length := minTruce
	if ended-time.Duration(r.until.Load()) < 2*minTruce {
		length = min(max(2*time.Duration(r.length.Load()), minTruce), truce)
	}
	r.length.Store(int64(length))
	r.until.Store(int64(ended + length))
}

func (r *rivalry) active(now time.Duration) bool { return int64(now) < r.until.Load() }

// giveWay lets a thread that waits for this CPU have it. That may be the very
// thread whose work the caller waits for: the peer's, or one of this process's.
func giveWay(now time.Duration) {
	yieldCPU()
	rivals.note(now, mono.Now())
}
