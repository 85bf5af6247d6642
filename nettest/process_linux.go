package nettest

import (
	"errors"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

// requireLinux skips a test on other systems.
func requireLinux(*testing.T) {}

// leaveOneDescriptor uses up all but one of this process's descriptors, for good.
func leaveOneDescriptor(t *testing.T) {
	t.Helper()
	// Opening a pipe also starts Go's poller, which needs descriptors of its own.
	r, w, err := os.Pipe()
	must(t, "opening a pipe", err)
	// Held until the end, or the garbage collector would free two more.
	own(t, r, w)

	var limit unix.Rlimit
	must(t, "getrlimit", unix.Getrlimit(unix.RLIMIT_NOFILE, &limit))
	limit.Cur = min(limit.Cur, 256)
	must(t, "setrlimit", unix.Setrlimit(unix.RLIMIT_NOFILE, &limit))

	last := -1
	for {
		fd, err := unix.Dup(unix.Stdin)
		if errors.Is(err, unix.EMFILE) {
			break
		}
		must(t, "dup", err)
		last = fd
	}
	must(t, "freeing one descriptor", unix.Close(last))
}
