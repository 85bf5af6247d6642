package bench

import (
	"flag"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/sys/child"
)

var (
	rounds   = flag.Int("rounds", 5, "how often each transport takes its turn")
	duration = flag.Duration("duration", 500*time.Millisecond, "the length of a turn")
)

// compare runs spec on each transport in turn, round after round, and reports
// the median rates and shared memory's ratio to TCP. It ignores b.N: run it
// with -benchtime 1x.
func compare(b *testing.B, spec Spec, baselines ...string) {
	server := spawn(b)
	spec.Duration = *duration
	var specs []Spec
	for _, spec.Transport = range append([]string{"tcp", "shm"}, baselines...) {
		specs = append(specs, spec)
	}
	medians, err := Compare(specs, *rounds, func(s Spec, _ int) (Result, error) { return server.Run(s) })
	require.NoError(b, err)
	for _, r := range medians {
		b.ReportMetric(r.Rate(), r.Transport+"-msgs/s")
	}
	b.ReportMetric(medians[1].Rate()/medians[0].Rate(), "shm/tcp")
	b.ReportMetric(0, "ns/op")
}

func BenchmarkPingPong(b *testing.B) {
	compare(b, Spec{Workload: "ping", Size: 64, Conns: 1}, "unix", "floor")
}

func BenchmarkPingPong32(b *testing.B) {
	compare(b, Spec{Workload: "ping", Size: 64, Conns: 32}, "unix", "floor")
}

func BenchmarkStream(b *testing.B) {
	compare(b, Spec{Workload: "stream", Size: 64 << 10, Conns: 1}, "unix", "floor")
}

func BenchmarkHTTP(b *testing.B) { compare(b, Spec{Workload: "http", Size: 64, Conns: 1}, "unix") }

func BenchmarkOneCPUPingPong(b *testing.B) {
	if onOneCPU(b) {
		compare(b, Spec{Workload: "ping", Size: 64, Conns: 1}, "unix")
	}
}

func BenchmarkOneCPUHTTP(b *testing.B) {
	if onOneCPU(b) {
		compare(b, Spec{Workload: "http", Size: 64, Conns: 1}, "unix")
	}
}

// onOneCPU reports whether this process has one CPU. If not, it runs b in a
// process that does, and reports that one's results.
func onOneCPU(b *testing.B) bool {
	if runtime.NumCPU() == 1 {
		return true
	}
	// A child inherits the affinity of the thread that starts it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var all, one unix.CPUSet
	require.NoError(b, unix.SchedGetaffinity(0, &all))
	for cpu := 0; one.Count() == 0; cpu++ {
		if all.IsSet(cpu) {
			one.Set(cpu)
		}
	}
	require.NoError(b, unix.SchedSetaffinity(0, &one))
	defer func() { require.NoError(b, unix.SchedSetaffinity(0, &all)) }()

	cmd := roleVariable.Command("", "-test.run=^$", "-test.bench=^"+b.Name()+"$", "-test.benchtime=1x",
		fmt.Sprint("-rounds=", *rounds), fmt.Sprint("-duration=", *duration))
	out := new(strings.Builder)
	cmd.Stdout, cmd.Stderr = out, out
	require.NoError(b, child.Run(cmd), "%s", out)
	_, line, found := strings.Cut(out.String(), b.Name())
	require.True(b, found, "%s", out)
	line, _, _ = strings.Cut(line, "\n")
	for metric := range slices.Chunk(strings.Fields(line)[1:], 2) {
		var value float64
		_, err := fmt.Sscan(metric[0], &value)
		require.NoError(b, err)
		b.ReportMetric(value, metric[1])
	}
	b.ReportMetric(0, "ns/op")
	return false
}
