package sock

import (
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// forkTime is how long another process may hold a socket before that counts as
// a duplicate. A child holds all of its parent's until it has called exec.
const forkTime = time.Second

// A scan of this process's descriptors costs a system call for each. So one of
// more than cheapScan also answers for every socket that was duplicated before
// it began, or closing all of a server's connections would be quadratic.
const cheapScan = 256

var scan struct {
	sync.Mutex // guards size and duplicated, which are the last scan's
	begun      atomic.Uint64
	size       int
	duplicated []uint64 // cookies
}

// Scans returns how many scans Duplicated has begun.
func Scans() uint64 { return scan.begun.Load() }

// Duplicated reports whether this process has socket under a second descriptor.
// It may miss one that was made after Scans had returned since.
func Duplicated(socket syscall.RawConn, since uint64) bool {
	var id uint64
	_ = socket.Control(func(fd uintptr) { id = cookie(int(fd)) })
	scan.Lock()
	defer scan.Unlock()
	if Scans() > since && scan.size > cheapScan && !slices.Contains(scan.duplicated, id) {
		return false
	}
	scan.begun.Add(1)
	held := cookies()
	scan.size, scan.duplicated = len(held), nil
	for i := 1; i < len(held); i++ {
		if held[i] != 0 && held[i] == held[i-1] {
			scan.duplicated = append(scan.duplicated, held[i])
		}
	}
	return slices.Contains(scan.duplicated, id)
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
	if id != 0 && slices.Contains(cookies(), id) {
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

// cookies returns the cookie of each of this process's descriptors, sorted.
func cookies() (ids []uint64) {
	table, err := os.Open("/proc/self/fd")
	if err != nil {
		return nil
	}
	defer table.Close()
	names, _ := table.Readdirnames(0)
	for _, name := range names {
		fd, _ := strconv.Atoi(name)
		ids = append(ids, cookie(fd))
	}
	slices.Sort(ids)
	return ids
}
