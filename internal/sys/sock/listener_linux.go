package sock

import (
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// TakeDeferAccept turns ln's TCP_DEFER_ACCEPT off, and returns what it was.
func TakeDeferAccept(ln syscall.Conn) (was time.Duration) {
	_ = control(ln, func(fd int) error {
		seconds, err := unix.GetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_DEFER_ACCEPT)
		if err == nil && seconds > 0 && unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_DEFER_ACCEPT, 0) == nil {
			was = time.Duration(seconds) * time.Second
		}
		return nil
	})
	return was
}

// Queued returns how many connections the kernel has for an accept on ln. Where it
// will not count them, as under gVisor, any number is 1.
func Queued(ln syscall.Conn) (count int) {
	_ = control(ln, func(fd int) error {
		// For a listener, these fields are its queue's bound and length.
		if info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO); err == nil && info.Sacked|info.Unacked != 0 {
			count = int(info.Unacked)
		} else if poll(fd, unix.POLLIN) == unix.POLLIN {
			count = 1
		}
		return nil
	})
	return count
}

// A Watch waits for a listening socket to have a connection, and takes none.
type Watch struct{ set *Unix }

// WatchIfBlocking returns a watch on ln if its socket is in blocking mode, and
// one can be had. Otherwise it returns nil.
func WatchIfBlocking(ln syscall.Conn) (w *Watch) {
	_ = control(ln, func(fd int) error {
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0); err != nil || flags&unix.O_NONBLOCK != 0 {
			return err
		}
		set, err := epollSet(fd, unix.EPOLLIN)
		if err == nil {
			w = &Watch{set}
		}
		return err
	})
	return w
}

// epollSet returns a set that has only fd. The netpoller can wait for that,
// though fd is in blocking mode or it has fd already.
func epollSet(fd int, events uint32) (*Unix, error) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, err
	}
	_ = unix.SetNonblock(epoll, true)
	set, err := adopt(epoll)
	if err != nil {
		return nil, err
	}
	if err = unix.EpollCtl(epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: events}); err != nil {
		set.Close()
		return nil, err
	}
	return set, nil
}

// Wait reports whether a connection came before Close.
func (w *Watch) Wait() bool { return w.set.Await(w.set.Readable) == nil }

// Close ends the watch. It may be called again.
func (w *Watch) Close() { w.set.Close() }
