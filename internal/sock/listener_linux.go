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

// A Watch waits for a listening socket to have a connection, and takes none.
type Watch struct{ set *Unix }

// WatchIfBlocking returns a watch on ln if its socket is in blocking mode, and
// one can be had. Otherwise it returns nil.
func WatchIfBlocking(ln syscall.Conn) (w *Watch) {
	_ = control(ln, func(fd int) error {
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0); err != nil || flags&unix.O_NONBLOCK != 0 {
			return err
		}
		// The netpoller takes no blocking descriptor, but an epoll set that has it.
		epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
		if err != nil {
			return err
		}
		_ = unix.SetNonblock(epoll, true)
		set, err := adopt(epoll)
		if err != nil {
			return err
		}
		if err = unix.EpollCtl(epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN}); err != nil {
			set.Close()
			return err
		}
		w = &Watch{set}
		return nil
	})
	return w
}

// Wait reports whether a connection came before Close.
func (w *Watch) Wait() bool { return w.set.Await(w.set.Readable) == nil }

// Close ends the watch. It may be called again.
func (w *Watch) Close() { w.set.Close() }
