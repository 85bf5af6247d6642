//go:build cgo

package verbs

import (
	"os"

	"golang.org/x/sys/unix"
)

// failed names the verb behind an errno. Some providers fail without one.
func failed(verb string, errno error) error {
	if errno == nil {
		errno = unix.EIO
	}
	return os.NewSyscallError(verb, errno)
}

// prepareFD makes one of the libraries' descriptors fit for a Source.
func prepareFD(fd int) error {
	unix.CloseOnExec(fd)
	return os.NewSyscallError("fcntl", unix.SetNonblock(fd, true))
}

// mapMemory returns memory to register. A child process does not inherit it:
// copy-on-write could otherwise leave the device with the child's pages.
func mapMemory(size int) ([]byte, error) {
	memory, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return nil, failed("mmap", err)
	}
	if err := unix.Madvise(memory, unix.MADV_DONTFORK); err != nil {
		_ = unix.Munmap(memory)
		return nil, failed("madvise", err)
	}
	return memory, nil
}
