package shmconn

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// drain discards the rings that wait in socket fd. It reads once, so that a
// flood cannot hold us here. unix.Read would move the buffer to the heap under
// the race detector.
func drain(fd int) {
	var rings [512]byte
	_, _, _ = unix.Syscall(unix.SYS_READ, uintptr(fd), uintptr(unsafe.Pointer(&rings)), uintptr(len(rings)))
}
