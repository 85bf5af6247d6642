package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/test/testenv"
)

const mib = 1 << 20

// A gauge measures how the memory of two holders has grown since it was made.
type gauge struct {
	b      *testing.B
	h      *holders
	before float64
}

func newGauge(b *testing.B, h *holders) gauge {
	time.Sleep(settle) // the kernel frees the last run's memory lazily
	g := gauge{b: b, h: h}
	g.before = g.totalBytes()
	return g
}

// report asks the kernel first, since Snapshot may free or recount.
func (g gauge) report() {
	g.b.ReportMetric((g.totalBytes()-g.before)/mib, "MiB")
	g.b.ReportMetric(g.sharedBytes()/mib, "shared-MiB")
	var counted int64
	for _, end := range g.h.ends {
		counted += testenv.Ask[int64](end, "BufferBytes", none{})
	}
	g.b.ReportMetric(float64(counted)/mib, "counted-MiB")
	g.b.ReportMetric(0, "ns/op")
}

func (g gauge) totalBytes() float64 {
	return 1024*footprintOf(g.b, g.h.ends[0].PID(), g.h.ends[1].PID()) + g.socketBytes()
}

// socketBytes returns what all TCP sockets hold.
func (g gauge) socketBytes() float64 {
	pages := numberAfter(g.b, "/proc/net/sockstat", " mem ") // TCP's line is the first with one
	return pages * float64(os.Getpagesize())
}

// sharedBytes returns the resident size of the holders' shared files, which other
// programs do not disturb. Only root can see one that is mapped but not open.
func (g gauge) sharedBytes() (sum float64) {
	blocks := map[uint64]int64{} // by inode
	for _, end := range g.h.ends {
		for _, dir := range []string{"fd", "map_files"} {
			links, err := filepath.Glob(fmt.Sprintf("/proc/%d/%s/*", end.PID(), dir))
			require.NoError(g.b, err)
			for _, link := range links {
				var stat syscall.Stat_t
				if name, _ := os.Readlink(link); strings.Contains(name, "memfd:l5") && syscall.Stat(link, &stat) == nil {
					blocks[stat.Ino] = stat.Blocks
				}
			}
		}
	}
	for _, n := range blocks {
		sum += 512 * float64(n)
	}
	return sum
}
