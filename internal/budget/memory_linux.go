package budget

import (
	"io/fs"
	"math"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

func ringByteLimit() int64 { return min(machineMemory(), groupMemory(os.DirFS("/"))) / 8 }

func machineMemory() int64 {
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) != nil {
		return 8 << 30
	}
	return int64(info.Totalram) * int64(info.Unit)
}

// groupMemory returns the least memory limit of the process's control group and
// its ancestors. A ring's pages are charged to the writer's group.
func groupMemory(root fs.FS) int64 {
	least := int64(math.MaxInt64)
	groups, _ := fs.ReadFile(root, "proc/self/cgroup")
	for line := range strings.Lines(string(groups)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) < 3 || fields[1] != "" && !slices.Contains(strings.Split(fields[1], ","), "memory") {
			continue
		}
		// A container may have its own group mounted at the top.
		for group := path.Clean("/" + fields[2]); ; group = path.Dir(group) {
			for _, name := range [...]string{"memory.max", "memory.high", "memory.limit_in_bytes"} {
				text, _ := fs.ReadFile(root, path.Join("sys/fs/cgroup", fields[1], group, name))
				if limit, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil {
					least = min(least, limit)
				}
			}
			if group == "/" {
				break
			}
		}
	}
	return least
}
