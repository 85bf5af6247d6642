package memfd

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// Reserve maps a part of a file with no access, which keeps mlockall from filling
// its holes. The mapping does not need fd afterwards.
func Reserve(fd int, offset int64, size int) ([]byte, error) {
	mem, err := unix.Mmap(fd, offset, size, unix.PROT_NONE, unix.MAP_SHARED)
	if err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	// After mlockall(MCL_FUTURE), it would use up RLIMIT_MEMLOCK, and the runtime's
	// next mapping would fail. Only a locked one refuses this advice. It is asked
	// because a common seccomp filter kills any other program for a munlock.
	if unix.Madvise(mem, unix.MADV_DONTNEED) != nil {
		_ = unix.Munlock(mem)
	}
	// A core file would have the holes too, and the peer's bytes.
	_ = unix.Madvise(mem, unix.MADV_DONTDUMP)
	// A huge page would make a quiet connection cost megabytes. A kernel
	// without them refuses the advice, which is as good.
	_ = unix.Madvise(mem, unix.MADV_NOHUGEPAGE)
	return mem, nil
}

// Allow makes whole pages from Reserve readable and writable.
func Allow(pages []byte) error {
	return os.NewSyscallError("mprotect", unix.Mprotect(pages, unix.PROT_READ|unix.PROT_WRITE))
}

// Map is Reserve and Allow.
func Map(fd int, offset int64, size int) ([]byte, error) {
	mem, err := Reserve(fd, offset, size)
	if err != nil {
		return nil, err
	}
	if err := Allow(mem); err != nil {
		Unmap(mem)
		return nil, err
	}
	return mem, nil
}

// Back gives memory to whole pages of a mapping. Under strict overcommit it fails
// where a store would raise SIGBUS. Before Linux 5.14 it does nothing.
func Back(pages []byte) error {
	if err := unix.Madvise(pages, unix.MADV_POPULATE_WRITE); !errors.Is(err, unix.EINVAL) {
		return os.NewSyscallError("madvise", err)
	}
	return nil
}

// Unmap ends a mapping from Reserve or Map.
func Unmap(mem []byte) { _ = unix.Munmap(mem) }
