package spin

import (
	"io/fs"
	"math"
	"os"
	"path"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// spareCPU reports whether a polling goroutine leaves a CPU for the rest.
func spareCPU() bool { return runtime.GOMAXPROCS(0) > 1 && runtime.NumCPU() > 1 && quota() >= 2 }

// The runtime follows the quota too, but never takes GOMAXPROCS below 2.
var quota = sync.OnceValue(func() float64 { return readQuota(os.DirFS("/")) })

// readQuota returns how many CPUs' worth of time the process's control group
// and its ancestors allow. It is infinite where there is no quota to be found.
func readQuota(root fs.FS) float64 {
	read := func(dir, name string) string {
		text, _ := fs.ReadFile(root, path.Join(dir, name))
		return string(text) + "\n"
	}
	least := math.Inf(1)
	for line := range strings.FieldsSeq(read("proc/self", "cgroup")) {
		fields := strings.SplitN(line, ":", 3)
		if len(fields) < 3 || fields[1] != "" && !slices.Contains(strings.Split(fields[1], ","), "cpu") {
			continue
		}
		for group := path.Clean("/" + fields[2]); ; group = path.Dir(group) {
			dir := path.Join("sys/fs/cgroup", fields[1], group)
			least = min(least, ratio(read(dir, "cpu.max")+read(dir, "cpu.cfs_quota_us")+read(dir, "cpu.cfs_period_us")))
			if group == "/" {
				break
			}
		}
	}
	return least
}

// ratio divides the two positive numbers in text, or returns infinity.
func ratio(text string) float64 {
	if words := strings.Fields(text); len(words) == 2 {
		allowed, _ := strconv.ParseFloat(words[0], 64)
		period, _ := strconv.ParseFloat(words[1], 64)
		if allowed > 0 && period > 0 {
			return allowed / period
		}
	}
	return math.Inf(1)
}
