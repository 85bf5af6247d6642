package cgroup

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
)

// FuzzQuota checks that no text hides the root group's quota, makes a negative
// one, or keeps the walk from reaching the root.
func FuzzQuota(f *testing.F) {
	f.Add("0::/a\n", "150000 100000\n", "", "")
	f.Add("0::/a/b\n", "max 100000\n", "", "")
	f.Add("3:cpuset:/\n2:cpu:/a\n", "", "-1\n", "100000\n")
	f.Add("0::/../../a//.\n::\n:", "1 0", "1e999", "NaN")
	f.Fuzz(func(t *testing.T, groups, limit, allowed, period string) {
		file := func(text string) *fstest.MapFile { return &fstest.MapFile{Data: []byte(text)} }
		quota := cpus(fstest.MapFS{
			"proc/self/cgroup":                      file(groups[:min(len(groups), 512)] + "\n0::/\n"),
			"sys/fs/cgroup/cpu.max":                 file("400000 100000\n"),
			"sys/fs/cgroup/a/cpu.max":               file(limit),
			"sys/fs/cgroup/cpu/a/cpu.cfs_quota_us":  file(allowed),
			"sys/fs/cgroup/cpu/a/cpu.cfs_period_us": file(period),
		})
		require.False(t, quota < 0 || quota > 4, "a quota of %v", quota)
	})
}
