package bench

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// BenchmarkIdle holds connections that have each made one round trip, with a
// Read pending at the server. It reports their CPU, and their memory at both
// ends together. The kernel's part is the whole machine's growth, so run it
// alone.
func BenchmarkIdle(b *testing.B) {
	const conns, span = 1000, 3 * time.Second
	for _, transport := range []string{"tcp", "shm"} {
		b.Run(transport, func(b *testing.B) {
			server := spawn(b)
			spec := Spec{Workload: "ping", Transport: transport, Size: 64, Conns: conns}
			time.Sleep(span) // the kernel frees the last run's memory lazily
			before := footprint(b, server)
			_, err := server.hold(spec, func(runner) (Result, error) {
				time.Sleep(span)
				b.ReportMetric((footprint(b, server)-before)/conns, "KiB/conn")
				cpu := bothCPU(b, server)
				time.Sleep(span)
				b.ReportMetric(100*(bothCPU(b, server)-cpu).Seconds()/span.Seconds(), "%cpu")
				b.ReportMetric(0, "ns/op")
				return Result{}, nil
			})
			require.NoError(b, err)
		})
	}
}

func bothCPU(b *testing.B, server *Server) time.Duration {
	r, err := server.ask("usage", Spec{})
	require.NoError(b, err)
	return r.CPU.plus(usedCPU()).Total()
}

// footprint returns the KiB of both processes' private memory, and of the
// machine's shared memory, page tables and kernel objects.
func footprint(b *testing.B, server *Server) float64 {
	runtime.GC()
	return footprintOf(b, os.Getpid(), server.process.PID())
}

func footprintOf(b *testing.B, pids ...int) float64 {
	sum := sumOf(b, "/proc/meminfo", "Shmem", "PageTables", "Slab")
	for _, pid := range pids {
		sum += sumOf(b, fmt.Sprintf("/proc/%d/status", pid), "RssAnon")
	}
	return sum
}

func sumOf(b *testing.B, path string, keys ...string) (sum float64) {
	for _, key := range keys {
		sum += numberAfter(b, path, "\n"+key+":")
	}
	return sum
}

// numberAfter returns the number that follows the first label in a file.
func numberAfter(b *testing.B, path, label string) (number float64) {
	text, err := os.ReadFile(path)
	require.NoError(b, err)
	_, rest, _ := strings.Cut(string(text), label)
	_, err = fmt.Sscan(rest, &number)
	require.NoError(b, err, "%q in %s", label, path)
	return number
}
