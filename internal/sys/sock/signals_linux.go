package sock

import (
	"errors"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// trialAfter is how many answers of no cost about as much as the trial. So a
// process's first dial does not pay for that.
const trialAfter = 32

var untried atomic.Int32 // answers so far, up to trialAfter

// SignalsFully reports whether a Unix socket is known to make an edge for each send,
// even behind unread bytes, and to poll as POLLRDHUP at its end. gVisor did neither
// before 2024.
//
// One trial decides, since a sandbox reports whatever release it likes. Until then, and
// if one of its calls fails, the answer is no. What callers then do is right everywhere.
func SignalsFully() bool {
	if untried.Load() < trialAfter {
		untried.Add(1)
		return false
	}
	return trySignals()
}

var trySignals = sync.OnceValue(func() bool {
	pair, err := unix.Socketpair(unix.AF_UNIX, streamType, 0)
	if err != nil {
		return false
	}
	from, to := pair[0], pair[1]
	defer unix.Close(from)
	defer unix.Close(to)
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return false
	}
	defer unix.Close(epoll)
	if unix.EpollCtl(epoll, unix.EPOLL_CTL_ADD, to, &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLET}) != nil {
		return false
	}
	for range 2 {
		SendByte(from)
		if n, _ := unix.EpollWait(epoll, make([]unix.EpollEvent, 1), 0); n != 1 {
			return false
		}
	}
	return unix.Shutdown(from, unix.SHUT_WR) == nil && HungUp(to)
})

// UnixHungUp is HungUp for a Unix socket, whose end may poll only as readable. Behind
// unread bytes it then sees a close, but not a half-close.
func UnixHungUp(fd int) bool {
	events := poll(fd, unix.POLLIN|unix.POLLRDHUP)
	if events != unix.POLLIN || SignalsFully() {
		return events&^unix.POLLIN != 0
	}
	n, _, err := unix.Recvfrom(fd, make([]byte, 1), unix.MSG_PEEK|unix.MSG_DONTWAIT)
	if n > 0 {
		return errors.Is(unix.Send(fd, nil, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL), unix.EPIPE)
	}
	return err == nil || errors.Is(err, unix.ECONNRESET)
}
