package bench

import (
	"flag"
	"fmt"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/test/testenv"
)

// These benchmarks ignore b.N: run them with -benchtime 1x. Their memory figures
// are as BenchmarkIdle's, so run them alone. They need a RLIMIT_NOFILE
// of over three times -conns.

var (
	manyConns = flag.Int("conns", 5000, "how many connections the Scale benchmarks hold")
	manyDials = flag.Int("dials", 100_000, "how many connections BenchmarkScaleChurn makes")
)

// settle is how long after its last traffic a connection's memory is measured.
const settle = 4 * time.Second

// holders are two fresh processes, the dialer and the listener.
type holders struct {
	tb      testing.TB
	ends    [2]*testenv.Child
	address string
}

func startHolders(tb testing.TB, transport string) *holders {
	return newHolders(tb, transport, testenv.StartChild(tb), testenv.StartChild(tb))
}

func newHolders(tb testing.TB, transport string, dialer, listener *testenv.Child) *holders {
	h := &holders{tb: tb, ends: [2]*testenv.Child{dialer, listener}}
	for _, end := range h.ends {
		testenv.Ask[none](end, "Prepare", transport)
	}
	h.address = testenv.Ask[string](h.ends[1], "Listen", none{})
	return h
}

func (h *holders) connect(count int, keep bool) {
	for ; count > 0; count -= 1000 { // each call has a time limit
		d := Dials{h.address, min(count, 1000), keep}
		accepted := testenv.Begin[none](h.ends[1], "Accept", d)
		testenv.Ask[none](h.ends[0], "Dial", d)
		accepted()
	}
}

// burst fills each ring before its reader starts.
func (h *holders) burst(count int) {
	const batch = 20
	for from := 0; from < count; from += batch {
		for _, method := range []string{"Send", "Receive"} {
			for _, end := range h.ends {
				testenv.Ask[none](end, method, Batch{from, min(from+batch, count), burstSize})
			}
		}
	}
}

func (h *holders) measure() (held [2]testenv.Holdings) {
	for i, end := range h.ends {
		held[i] = testenv.Ask[testenv.Holdings](end, "Measure", none{})
	}
	return held
}

func (h *holders) cpu() time.Duration {
	return testenv.Ask[CPU](h.ends[0], "Usage", none{}).plus(testenv.Ask[CPU](h.ends[1], "Usage", none{})).Total()
}

// hold reports what count connections cost once they are idle.
func hold(b *testing.B, count int, burst bool) *holders {
	h := startHolders(b, "shm")
	memory := func() (all, own, tables float64) {
		time.Sleep(settle) // at first too: the kernel frees the last run's memory lazily
		held := h.measure()
		for _, end := range h.ends { // other programs do not disturb this part
			own += sumOf(b, fmt.Sprintf("/proc/%d/smaps_rollup", end.PID()), "Pss_Anon", "Pss_Shmem")
		}
		return footprintOf(b, h.ends[0].PID(), h.ends[1].PID()), own, float64(held[0].PageTablesKiB + held[1].PageTablesKiB)
	}
	allBefore, ownBefore, tablesBefore := memory()
	began := time.Now()
	h.connect(count, true)
	b.ReportMetric(float64(time.Since(began).Microseconds())/float64(count), "setup-µs/conn")
	if burst {
		h.burst(count)
	}
	testenv.Ask[none](h.ends[1], "Park", none{})
	all, own, tables := memory()
	b.ReportMetric((all-allBefore)/float64(count), "KiB/conn")
	b.ReportMetric((own-ownBefore)/float64(count), "Pss-KiB/conn")
	b.ReportMetric((tables-tablesBefore)/float64(count), "VmPTE-KiB/conn")
	b.ReportMetric(0, "ns/op")
	return h
}

func BenchmarkScaleIdle(b *testing.B) {
	for _, after := range []string{"ping", "burst"} {
		b.Run(after, func(b *testing.B) {
			h := hold(b, *manyConns, after == "burst")
			before := h.cpu()
			time.Sleep(settle)
			b.ReportMetric(100*(h.cpu()-before).Seconds()/settle.Seconds(), "%cpu")
		})
	}
}

func BenchmarkScaleLevel(b *testing.B) {
	for _, count := range []int{*manyConns / 10, *manyConns} {
		b.Run(fmt.Sprint(count), func(b *testing.B) { hold(b, count, false) })
	}
}

// ports counts the TCP sockets, in any state, to or from the listener.
func (h *holders) ports() int {
	table, err := os.ReadFile("/proc/net/tcp")
	require.NoError(h.tb, err)
	return strings.Count(string(table), fmt.Sprintf(":%04X ", netip.MustParseAddrPort(h.address).Port()))
}

// churn fails unless count dials and closes leave nothing behind.
func churn(tb testing.TB, count int) (before, after [2]testenv.Holdings, portsBefore, portsAfter int) {
	h := startHolders(tb, "shm")
	before, portsBefore = h.measure(), h.ports()
	h.connect(count, false)
	for giveUp := time.Now().Add(testenv.Patience); ; time.Sleep(10 * time.Millisecond) {
		after, portsAfter = h.measure(), h.ports()
		if after[0].Within(before[0]) && after[1].Within(before[1]) && portsAfter <= portsBefore {
			return before, after, portsBefore, portsAfter
		}
		require.True(tb, time.Now().Before(giveUp), "%+v and %d ports grew to %+v and %d", before, portsBefore, after, portsAfter)
	}
}

func TestChurnLeavesNothing(t *testing.T) { churn(t, 200) }

func BenchmarkScaleChurn(b *testing.B) {
	before, after, portsBefore, portsAfter := churn(b, *manyDials)
	for i, end := range []string{"dialer", "listener"} {
		b.Logf("%s before: %+v", end, before[i])
		b.Logf("%s after:  %+v", end, after[i])
		b.ReportMetric(float64(after[i].Descriptors-before[i].Descriptors), end+"-descriptors")
		b.ReportMetric(float64(after[i].Segments-before[i].Segments), end+"-segments")
		b.ReportMetric(float64(after[i].Goroutines-before[i].Goroutines), end+"-goroutines")
	}
	b.ReportMetric(float64(portsAfter-portsBefore), "ports")
	b.ReportMetric(0, "ns/op")
}
