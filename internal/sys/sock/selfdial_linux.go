package sock

import (
	"net/netip"
	"syscall"

	"golang.org/x/sys/unix"
)

// A SelfDial is a connection to a listener from its own process.
type SelfDial struct {
	fd       int
	arrivals *Unix
}

// DialSelf starts to connect to ln, and does not wait. It returns nil if it cannot.
// Until Close, a goroutine calls arrived after each connection that reaches ln.
func DialSelf(ln syscall.Conn, arrived func()) (d *SelfDial) {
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
		arrivals, err := epollSet(listening, unix.EPOLLIN|unix.EPOLLET)
		if err != nil {
			return err
		}
		fd, err := unix.Socket(family, streamType, 0)
		if err != nil {
			arrivals.Close()
			return err
		}
		_ = unix.Connect(fd, to) // a failure shows as Ended
		d = &SelfDial{fd, arrivals}
		go d.report(arrived)
		return nil
	})
	return d
}

func (d *SelfDial) report(arrived func()) {
	came := func() bool {
		n, _ := unix.EpollWait(d.arrivals.fd, make([]unix.EpollEvent, 1), 0)
		return n > 0
	}
	for d.arrivals.Await(came) == nil {
		arrived()
	}
}

// Addresses returns its own and the listener's. The latter is invalid unless it
// is connected.
func (d *SelfDial) Addresses() (source, target netip.AddrPort) {
	source, _, _ = localAddr(d.fd)
	peer, _ := unix.Getpeername(d.fd)
	target, _ = addrPort(peer)
	return source, target
}

// Ended reports whether the dial has failed, or the other end has closed.
func (d *SelfDial) Ended() bool { return HungUp(d.fd) }

// Close resets the connection, which leaves no port in TIME_WAIT. It does not
// wait for a call of arrived.
func (d *SelfDial) Close() {
	d.arrivals.Close()
	_ = unix.SetsockoptLinger(d.fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1})
	_ = unix.Close(d.fd)
}
