package shmconn

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// drain discards the rings that wait in socket fd, and reports whether there
// were any. It reads once, so that a flood cannot hold us here. unix.Read would
// move the buffer to the heap under the race detector.
func drain(fd int) bool {
	var rings [512]byte
	n, _, errno := unix.Syscall(unix.SYS_READ, uintptr(fd), uintptr(unsafe.Pointer(&rings)), uintptr(len(rings)))
	return errno == 0 && n > 0
}
