package verbs

// #include "library.h"
import "C"

import (
	"errors"

	"golang.org/x/sys/unix"
)

// Some drivers, rxe and siw among them, cannot take a context from a process.
// The kernel then deletes the device's node, and waits until every process has
// closed it. It sends no event through verbs, and rdma_cm's may come only after
// that wait. So a removal is learnt from the kernel's uevents.

var errRemoved = errors.New("the RDMA device was removed")

func isRemoved(context *C.struct_l5_ibv_context) bool {
	return errors.Is(unix.Access(C.GoString(&context.device.dev_path[0]), unix.F_OK), unix.ENOENT)
}

// openUevents returns a socket that gets a message when any device comes or
// goes, or -1 where a sandbox forbids that.
func openUevents() int {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_KOBJECT_UEVENT)
	if err != nil {
		return -1
	}
	if unix.Bind(fd, &unix.SockaddrNetlink{Family: unix.AF_NETLINK, Groups: 1}) != nil {
		_ = unix.Close(fd)
		return -1
	}
	return fd
}

// drainUevents reports whether there was a message. What it says is not used.
func drainUevents(fd int) (some bool) {
	for {
		var first [1]byte
		if _, err := unix.Read(fd, first[:]); err != nil && !errors.Is(err, unix.ENOBUFS) {
			return some
		}
		some = true
	}
}
