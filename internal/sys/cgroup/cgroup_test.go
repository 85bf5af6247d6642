package cgroup

import (
	"math"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestGroupMemory(t *testing.T) {
	for name, c := range map[string]struct {
		groups string
		files  map[string]string
		want   int64
	}{
		"no groups":       {"", nil, math.MaxInt64},
		"no limit":        {"0::/a\n", map[string]string{"a/memory.max": "max\n"}, math.MaxInt64},
		"own":             {"0::/a/b\n", map[string]string{"a/b/memory.max": "100\n", "a/memory.max": "200\n"}, 100},
		"an ancestor's":   {"0::/a/b\n", map[string]string{"a/b/memory.max": "max\n", "a/memory.max": "200\n"}, 200},
		"throttled first": {"0::/\n", map[string]string{"memory.max": "200\n", "memory.high": "150\n"}, 150},
		"version 1, in a container": {
			"5:cpu:/other\n4:memory:/docker/x\n",
			map[string]string{"memory/memory.limit_in_bytes": "300\n", "cpu/other/memory.max": "1\n"}, 300,
		},
	} {
		root := fstest.MapFS{"proc/self/cgroup": {Data: []byte(c.groups)}}
		for file, text := range c.files {
			root["sys/fs/cgroup/"+file] = &fstest.MapFile{Data: []byte(text)}
		}
		require.Equal(t, c.want, memory(root), name)
	}
}

func TestQuota(t *testing.T) {
	file := func(text string) *fstest.MapFile { return &fstest.MapFile{Data: []byte(text)} }
	assert.Equal(t, math.Inf(1), cpus(fstest.MapFS{}))
	assert.Equal(t, 1.5, cpus(fstest.MapFS{
		"proc/self/cgroup":          file("0::/a/b\n"),
		"sys/fs/cgroup/a/b/cpu.max": file("max 100000\n"),
		"sys/fs/cgroup/a/cpu.max":   file("150000 100000\n"),
	}))
	assert.Equal(t, 0.5, cpus(fstest.MapFS{
		"proc/self/cgroup":                            file("3:cpuset:/\n2:cpu,cpuacct:/hidden\n"),
		"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us":  file("50000\n"),
		"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": file("100000\n"),
	}))
}
