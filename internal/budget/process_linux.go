package budget

import (
	"math"
	"math/bits"
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

var (
	// Descriptors counts those that a TCP connection would not have needed.
	Descriptors = New("extra descriptors (a third of RLIMIT_NOFILE)", descriptorLimit)

	// Mappings counts shared segments.
	Mappings = New("mappings (a quarter of vm.max_map_count, or 64 on a 32-bit system)", sync.OnceValue(mappingLimit))

	// RingBytes counts the memory behind the rings that this process writes.
	RingBytes = New("ring bytes (an eighth of memory, or of the cgroup's limit)", sync.OnceValue(ringByteLimit))
)

// descriptorLimit is asked each time, since programs change their limit.
func descriptorLimit() int64 {
	var r unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &r) != nil {
		r.Cur = 1024
	}
	return int64(min(r.Cur, math.MaxInt32) / 3)
}

func mappingLimit() int64 {
	if bits.UintSize == 32 {
		return 64 // address space runs out long before the count
	}
	text, _ := os.ReadFile("/proc/sys/vm/max_map_count")
	count, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
	if err != nil {
		count = 65530 // the kernel's default
	}
	return count / 4
}

// Memory returns the bytes of buffers in use, and of registered memory. A ring's
// first page is in no budget.
func Memory() (buffers, locked int64) {
	return RingBytes.Used() + Mappings.Used()*int64(os.Getpagesize()), Locked.Used()
}
