package sock

import (
	"net/netip"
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

// Queued returns how many connections the kernel has for an accept on ln.
func Queued(ln syscall.Conn) (count int) {
	_ = control(ln, func(fd int) error {
		info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO)
		if err == nil {
			count = int(info.Unacked) // what that field means for a listener
		}
		return err
	})
	return count
}

// A SelfDial is a connection to a listener from its own process.
type SelfDial struct{ fd int }

// DialSelf starts to connect to ln, and does not wait. It returns nil if it cannot.
func DialSelf(ln syscall.Conn) (d *SelfDial) {
	only6 := IPv6Only(ln)
	_ = control(ln, func(listening int) error {
		to, err := unix.Getsockname(listening)
		if err != nil {
			return err
		}
		family := unix.AF_INET
		if six, ok := to.(*unix.SockaddrInet6); ok && (only6 || six.Addr != [16]byte{}) {
			family = unix.AF_INET6
		} else if ok { // many containers have no ::1
			to = &unix.SockaddrInet4{Port: six.Port}
		}
		fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			return err
		}
		_ = unix.Connect(fd, to) // a failure shows as Ended
		d = &SelfDial{fd}
		return nil
	})
	return d
}

// Source returns the address that the listener sees it come from.
func (d *SelfDial) Source() netip.AddrPort {
	source, _, _ := localAddr(d.fd)
	return source
}

// Ended reports whether the dial has failed, or the other end has closed.
func (d *SelfDial) Ended() bool { return HungUp(d.fd) }

// Close resets the connection, which leaves no port in TIME_WAIT.
func (d *SelfDial) Close() {
	_ = unix.SetsockoptLinger(d.fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1})
	_ = unix.Close(d.fd)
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
