package sock

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"
)

// These calls do not allocate. Those that never block skip the scheduler's
// bookkeeping, which would wake the runtime's monitor thread in a quiet process.

// poll returns which of events, or of the error events, have happened on fd.
func poll(fd int, events int16) int16 {
	p := unix.PollFd{Fd: int32(fd), Events: events}
	for {
		var now unix.Timespec
		_, _, errno := unix.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&p)), 1, uintptr(unsafe.Pointer(&now)), 0, 0, 0)
		switch errno {
		case 0:
			return p.Revents
		case unix.EINTR:
		default: // as when RLIMIT_NOFILE is 0
			return peek(fd) & events
		}
	}
}

// peek stands in for poll, though it cannot see an end behind waiting bytes.
func peek(fd int) int16 {
	var b [1]byte
	n, _, err := unix.Recvfrom(fd, b[:], unix.MSG_PEEK|unix.MSG_DONTWAIT)
	switch {
	case err == unix.EAGAIN:
		return 0
	case n > 0:
		return unix.POLLIN
	}
	return unix.POLLIN | unix.POLLRDHUP
}

// HungUp reports whether the peer of TCP socket fd will send no more.
func HungUp(fd int) bool { return poll(fd, unix.POLLRDHUP) != 0 }

// Ready reports whether one of events, or an error, has happened on fd.
func Ready(fd int, events int16) bool { return poll(fd, events) != 0 }

// SendByte sends one byte on socket fd, without waiting and without SIGPIPE.
func SendByte(fd int) unix.Errno {
	var b byte
	_, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, uintptr(fd), uintptr(unsafe.Pointer(&b)), 1, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL, 0, 0)
	switch errno {
	case 0, unix.EAGAIN, unix.EPIPE, unix.ECONNRESET:
		return errno
	}
	return resendByte(fd)
}

// resendByte is the second try, since a lost byte leaves its reader asleep. A
// filter that forbids sendto allows sendmsg, or there had been no handshake.
func resendByte(fd int) unix.Errno {
	errno, _ := errors.AsType[unix.Errno](unix.Sendmsg(fd, []byte{0}, nil, nil, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL))
	return errno
}

// Discard drops bytes that wait in socket fd, and reports whether there were any.
// It reads once, so that a flood cannot hold us here. It tells the scheduler,
// since dropping a passed descriptor can block. unix.Read would move the buffer
// to the heap under the race detector.
func Discard(fd int) bool {
	var b [512]byte
	n, _, errno := unix.Syscall(unix.SYS_READ, uintptr(fd), uintptr(unsafe.Pointer(&b)), uintptr(len(b)))
	return errno == 0 && n > 0
}
