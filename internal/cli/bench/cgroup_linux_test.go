package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/test/testenv"
)

// A memoryGroup is a cgroup of the benchmark's own, below the one that it runs in.
type memoryGroup struct {
	b   *testing.B
	dir string
	v1  bool
}

// ownGroup returns the directory of this process's memory cgroup.
func ownGroup(b *testing.B) (dir string, v1 bool) {
	text, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		b.Skipf("needs cgroups: %v", err)
	}
	for line := range strings.Lines(string(text)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3) // ID, controllers, group
		if v1 = slices.Contains(strings.Split(fields[1], ","), "memory"); v1 || fields[1] == "" {
			if dir = filepath.Join("/sys/fs/cgroup", fields[1], fields[2]); v1 {
				break
			}
		}
	}
	return dir, v1
}

// newMemoryGroup must come before the processes that use its memory, so that it is
// removed after them.
func newMemoryGroup(b *testing.B, limit int64) memoryGroup {
	parent, v1 := ownGroup(b)
	if _, err := os.Stat(filepath.Join(parent, "cgroup.procs")); err != nil {
		b.Skipf("needs its cgroup to be mounted: %v", err)
	}
	dir, err := os.MkdirTemp(parent, "l5-bench-")
	if err != nil {
		b.Skipf("needs to make a cgroup: %v", err)
	}
	b.Cleanup(func() { assert.NoError(b, os.Remove(dir)) })
	g := memoryGroup{b, dir, v1}
	if v1 {
		g.set("memory.limit_in_bytes", limit)
		g.setIfThere("memory.memsw.limit_in_bytes", limit)
		// Version 1 counts sockets apart, and only once they have a limit. Without
		// one, they would fill the whole machine's tcp_mem.
		g.setIfThere("memory.kmem.tcp.limit_in_bytes", limit/2)
		return g
	}
	if !g.has("memory.peak") {
		b.Skipf("needs Linux 5.19, and the memory controller in %s/cgroup.subtree_control", parent)
	}
	g.set("memory.max", limit)
	g.setIfThere("memory.swap.max", 0)
	return g
}

func (g memoryGroup) path(name string) string { return filepath.Join(g.dir, name) }

func (g memoryGroup) has(name string) bool {
	_, err := os.Stat(g.path(name))
	return err == nil
}

func (g memoryGroup) set(name string, value int64) {
	require.NoError(g.b, os.WriteFile(g.path(name), fmt.Append(nil, value), 0))
}

func (g memoryGroup) setIfThere(name string, value int64) {
	if g.has(name) {
		g.set(name, value)
	}
}

// startChild starts a process in the group. The benchmark fails if the group kills it.
func (g memoryGroup) startChild() *testenv.Child {
	c := testenv.StartChild(g.b)
	g.set("cgroup.procs", int64(c.PID()))
	g.b.Cleanup(func() {
		if g.kills() > 0 {
			g.b.Errorf("the process was killed for lack of memory, at a peak of %.0f MiB", g.peakBytes()/mib)
		}
	})
	return c
}

func (g memoryGroup) kills() float64 {
	name := "memory.events"
	if g.v1 {
		name = "memory.oom_control"
	}
	return numberAfter(g.b, g.path(name), "\noom_kill ")
}

// peakBytes includes sockets. Under version 1 it is the sum of two peaks.
func (g memoryGroup) peakBytes() (sum float64) {
	for _, name := range []string{"memory.peak", "memory.max_usage_in_bytes", "memory.kmem.tcp.max_usage_in_bytes"} {
		if g.has(name) {
			sum += numberAfter(g.b, g.path(name), "")
		}
	}
	return sum
}
