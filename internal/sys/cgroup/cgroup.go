// Package cgroup reads the limits that the process's control group and its
// ancestors set, under cgroup version 1 or 2. It finds none on other systems
// than Linux.
package cgroup

import (
	"io/fs"
	"math"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
)

// CPUs returns how many CPUs' worth of time the process may use, or infinity.
func CPUs() float64 { return cpus(os.DirFS("/")) }

// Memory returns how many bytes the process may use, or math.MaxInt64.
func Memory() int64 { return memory(os.DirFS("/")) }

func cpus(root fs.FS) float64 {
	least := math.Inf(1)
	for _, dir := range groups(root, "cpu") {
		// Version 2 has the quota and the period in one file, and version 1 in two.
		if words := readWords(root, dir, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"); len(words) == 2 {
			quota, _ := strconv.ParseFloat(words[0], 64)
			period, _ := strconv.ParseFloat(words[1], 64)
			if quota > 0 && period > 0 {
				least = min(least, quota/period)
			}
		}
	}
	return least
}

func memory(root fs.FS) int64 {
	least := int64(math.MaxInt64)
	for _, dir := range groups(root, "memory") {
		for _, word := range readWords(root, dir, "memory.max", "memory.high", "memory.limit_in_bytes") {
			if limit, err := strconv.ParseInt(word, 10, 64); err == nil {
				least = min(least, limit)
			}
		}
	}
	return least
}

// groups returns the directories of the process's group under controller, and of
// all its ancestors. Some may be missing: a container can have its own group
// mounted at the top.
func groups(root fs.FS, controller string) (dirs []string) {
	text, _ := fs.ReadFile(root, "proc/self/cgroup")
	for line := range strings.Lines(string(text)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3) // ID, controllers, group
		if len(fields) < 3 || fields[1] != "" && !slices.Contains(strings.Split(fields[1], ","), controller) {
			continue
		}
		top := path.Join("sys/fs/cgroup", fields[1])
		for group := path.Clean("/" + fields[2]); group != "/"; group = path.Dir(group) {
			dirs = append(dirs, top+group)
		}
		dirs = append(dirs, top)
	}
	return dirs
}

// readWords returns the words in those of the named files that dir has.
func readWords(root fs.FS, dir string, names ...string) (words []string) {
	for _, name := range names {
		text, _ := fs.ReadFile(root, path.Join(dir, name))
		words = append(words, strings.Fields(string(text))...)
	}
	return words
}
