package sock

import (
	"os"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// forkTime is how long another process may hold a socket before that counts as
// a duplicate. A child holds all of its parent's until it has called exec.
const forkTime = time.Second

// Looking through more than cheapTable descriptors gets a twentieth of the time
// at most, or closing all of a server's connections would be quadratic.
const cheapTable, restFactor = 256, 20

var nextLook atomic.Pointer[time.Time]

// Duplicated reports whether this process has socket under a second descriptor.
// With many descriptors, it does not look each time.
func Duplicated(socket syscall.RawConn) (duplicated bool) {
	began := time.Now()
	if next := nextLook.Load(); next != nil && began.Before(*next) {
		return false
	}
	_ = socket.Control(func(fd uintptr) {
		count, all := holders(cookie(int(fd)))
		if duplicated = count > 1; all > cheapTable {
			nextLook.Store(new(time.Now().Add(restFactor * time.Since(began))))
		}
	})
	return duplicated
}

// Outlives calls closeSocket, and reports whether a duplicate in any process has
// kept socket open. Without a duplicate, its cost is a few system calls.
func Outlives(socket syscall.RawConn, closeSocket func()) bool {
	// An epoll set keeps no socket open, and drops one with its last descriptor.
	// Until then a socket with nothing to send is writable, or has ended.
	var id uint64
	set, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err == nil {
		defer unix.Close(set)
		_ = socket.Control(func(fd uintptr) {
			id = cookie(int(fd))
			_ = unix.EpollCtl(set, unix.EPOLL_CTL_ADD, int(fd), &unix.EpollEvent{Events: unix.EPOLLOUT})
		})
	}
	closeSocket()
	open := func() bool { return err == nil && poll(set, unix.POLLIN) != 0 }
	if !open() {
		return false
	}
	if count, _ := holders(id); count > 0 {
		return true
	}
	for pause, waited := 50*time.Microsecond, time.Duration(0); open(); pause, waited = min(2*pause, forkTime/100), waited+pause {
		if waited > forkTime {
			return true
		}
		span := unix.NsecToTimespec(int64(pause))
		_ = unix.Nanosleep(&span, nil) // no bubble of testing/synctest fakes this
	}
	return false
}

// cookie returns the number that no other socket has, or 0 for no socket.
func cookie(fd int) uint64 {
	id, _ := unix.GetsockoptUint64(fd, unix.SOL_SOCKET, unix.SO_COOKIE)
	return id
}

// holders counts this process's descriptors of the socket with that cookie,
// and all of them.
func holders(id uint64) (count, all int) {
	table, err := os.Open("/proc/self/fd")
	if err != nil {
		return 0, 0
	}
	defer table.Close()
	names, _ := table.Readdirnames(0)
	for _, name := range names {
		if fd, _ := strconv.Atoi(name); id != 0 && cookie(fd) == id {
			count++
		}
	}
	return count, len(names)
}
