package budget

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/reason"
)

// Locked counts memory that is registered with RDMA devices. Its text names
// the limit early, because an rdma_cm reject carries only the first 51 bytes.
var Locked = New("bytes under RLIMIT_MEMLOCK (seven eighths of it, and an eighth of memory at most)", lockedLimit)

func lockedLimit() int64 {
	var r unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_MEMLOCK, &r) != nil {
		r.Cur = 8 << 20
	}
	return int64(min(r.Cur/8*7, uint64(RingBytes.limit())))
}

// ExplainLocked names the limit behind a failed registration. The application
// may have locked memory that the budget knows nothing of.
func ExplainLocked(err error) error {
	if errors.Is(err, unix.ENOMEM) {
		return reason.ErrLimit.Because(fmt.Errorf("%w, as when RLIMIT_MEMLOCK is used up", err))
	}
	return err
}
