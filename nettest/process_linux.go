package nettest

import (
	"errors"
	"os"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// requireLinux skips a test on other systems.
func requireLinux(*testing.T) {}

// childAttributes has the kernel end a child with its parent, because a stopped
// child can't see its input close.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}

// suspend returns once every thread of the child has stopped.
func (c *child) suspend(t *testing.T) (resume func()) {
	t.Helper()
	must(t, "SIGSTOP", c.process.Signal(syscall.SIGSTOP))
	eventually(t, "the child to stop", func() bool {
		var info unix.Siginfo
		must(t, "waitid", unix.Waitid(unix.P_PID, c.process.Pid, &info, unix.WSTOPPED|unix.WNOHANG, nil))
		return info.Signo != 0
	})
	return func() { must(t, "SIGCONT", c.process.Signal(syscall.SIGCONT)) }
}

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
