package budget

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/sys/cgroup"
)

var (
	// Descriptors counts those that a TCP connection would not have needed.
	Descriptors = New("extra descriptors (a third of RLIMIT_NOFILE)", descriptorLimit)

	// Mappings counts shared segments.
	Mappings = New("mappings (a quarter of vm.max_map_count, or 64 on a 32-bit system)", sync.OnceValue(mappingLimit))

	// Locked counts memory that is registered with RDMA devices. Its text names
	// the limit early, because an rdma_cm reject carries only the first 51 bytes.
	Locked = New("bytes under RLIMIT_MEMLOCK (seven eighths of it, and an eighth of memory at most)", lockedLimit)
)

// rlimit is asked each time, since programs change their limits.
func rlimit(resource int, otherwise uint64) uint64 {
	var r unix.Rlimit
	if unix.Getrlimit(resource, &r) != nil {
		return otherwise
	}
	return r.Cur
}

func descriptorLimit() int64 { return int64(min(rlimit(unix.RLIMIT_NOFILE, 1024), math.MaxInt32) / 3) }

func lockedLimit() int64 {
	return int64(min(rlimit(unix.RLIMIT_MEMLOCK, 8<<20)/8*7, uint64(eighthOfMemory())))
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

// eighthOfMemory heeds the cgroup, to which the pages are charged.
var eighthOfMemory = sync.OnceValue(func() int64 {
	machine := int64(8 << 30)
	if info := new(unix.Sysinfo_t); unix.Sysinfo(info) == nil {
		machine = int64(info.Totalram) * int64(info.Unit)
	}
	return min(machine, cgroup.Memory()) / 8
})

// ExplainLocked names the limit behind a failed registration. The application
// may have locked memory that the budget knows nothing of.
func ExplainLocked(err error) error {
	if errors.Is(err, unix.ENOMEM) {
		return reason.ErrLimit.Because(fmt.Errorf("%w, as when RLIMIT_MEMLOCK is used up", err))
	}
	return err
}

// Memory returns the bytes of buffers in use, and of registered memory.
func Memory() (buffers, locked int64) {
	recount(false)
	return Buffers.Used(), Locked.Used()
}
