package bench

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/test/testenv"
)

// These benchmarks are of what sees address space rather than resident pages.

// startWithThreads is startHolders with more threads than the holders will need.
// Under cgo each has megabytes of stack, which must not count as the connections'.
func startWithThreads(b *testing.B, transport string) *holders {
	h := startHolders(b, transport)
	for _, end := range h.ends {
		testenv.Ask[none](end, "StartThreads", 16)
	}
	return h
}

// StartThreads leaves the runtime with count idle threads.
func (*Holder) StartThreads(count int, _ *none) error {
	var locked sync.WaitGroup
	locked.Add(count)
	for range count {
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			locked.Wait()
		}()
	}
	locked.Wait()
	return nil
}

// openIdle makes connections that then have a Read pending at the server.
func (h *holders) openIdle(transport string) {
	h.open(fewConns, transport)
	testenv.Ask[none](h.ends[1], "Park", none{})
}

// BenchmarkMemoryLocked has both processes call mlockall, before or after they connect.
func BenchmarkMemoryLocked(b *testing.B) {
	for _, order := range []string{"before", "after"} {
		b.Run(order, func(b *testing.B) {
			onBoth(b, func(b *testing.B, transport string) {
				h := startWithThreads(b, transport)
				// In either order, so that the runtime's own pages are resident already.
				if err := h.lock(true); err != nil {
					b.Skipf("needs CAP_IPC_LOCK, or no RLIMIT_MEMLOCK: mlockall: %v", err)
				}
				require.NoError(b, h.lock(order == "before"))
				g := newGauge(b, h)
				h.openIdle(transport)
				if order == "after" {
					require.NoError(b, h.lock(true))
				}
				time.Sleep(settle)
				g.report()
			})
		})
	}
}

func (h *holders) lock(on bool) error {
	for _, end := range h.ends {
		if errno := testenv.Ask[syscall.Errno](end, "LockMemory", on); errno != 0 {
			return errno
		}
	}
	return nil
}

// LockMemory gives a refusal as its result, so that the caller can skip.
func (*Holder) LockMemory(on bool, refusal *syscall.Errno) error {
	if !on {
		return unix.Munlockall()
	}
	if err := unix.Mlockall(unix.MCL_CURRENT | unix.MCL_FUTURE); !errors.As(err, refusal) {
		return err
	}
	return nil
}

// BenchmarkMemoryCore crashes a server that has idle connections.
func BenchmarkMemoryCore(b *testing.B) {
	pattern, err := os.ReadFile("/proc/sys/kernel/core_pattern")
	if name := strings.TrimSpace(string(pattern)); err != nil || name == "" || strings.ContainsAny(name, "|@/") {
		b.Skipf("needs a kernel.core_pattern that is a plain file name, not %q", name)
	}
	var limit unix.Rlimit
	require.NoError(b, unix.Getrlimit(unix.RLIMIT_CORE, &limit))
	if limit.Max != unix.RLIM_INFINITY {
		b.Skipf("the hard RLIMIT_CORE would cut the file short at %d bytes", limit.Max)
	}
	onBoth(b, func(b *testing.B, transport string) {
		dir := b.TempDir()
		h := startWithThreads(b, transport)
		g := newGauge(b, h)
		h.openIdle(transport)
		time.Sleep(settle)
		g.report()

		testenv.Ask[none](h.ends[1], "AllowCore", dir)
		h.ends[1].Abort()
		files, err := os.ReadDir(dir)
		require.NoError(b, err)
		require.Len(b, files, 1, "core files")
		var core syscall.Stat_t
		require.NoError(b, syscall.Stat(filepath.Join(dir, files[0].Name()), &core))
		b.ReportMetric(float64(core.Size)/mib, "core-apparent-MiB")
		b.ReportMetric(512*float64(core.Blocks)/mib, "core-allocated-MiB")
	})
}

// AllowCore has a crash leave a core file in dir.
func (*Holder) AllowCore(dir string, _ *none) error {
	debug.SetTraceback("crash")
	unlimited := unix.Rlimit{Cur: unix.RLIM_INFINITY, Max: unix.RLIM_INFINITY}
	return errors.Join(os.Chdir(dir), unix.Setrlimit(unix.RLIMIT_CORE, &unlimited))
}
