package sock

import (
	"cmp"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// Bind binds an IP socket to a, unless it has a port already, and returns the
// socket's address. An invalid IP stands for the wildcard.
func Bind(socket syscall.RawConn, a netip.AddrPort) (bound netip.AddrPort, err error) {
	if cerr := socket.Control(func(fd uintptr) { bound, err = bind(int(fd), a) }); cerr != nil {
		return bound, cerr
	}
	return bound, err
}

func bind(fd int, a netip.AddrPort) (netip.AddrPort, error) {
	bound, six, err := localAddr(fd)
	if err != nil || bound.Port() != 0 {
		return bound, err
	}
	sa := sockaddr(a, six)
	if sa == nil {
		return bound, os.NewSyscallError("bind", unix.EAFNOSUPPORT)
	}
	if err := unix.Bind(fd, sa); err != nil {
		return bound, os.NewSyscallError("bind", err)
	}
	bound, _, err = localAddr(fd)
	return bound, err
}

// sockaddr returns a for an IPv6 socket or an IPv4 one, or nil if it does not fit.
func sockaddr(a netip.AddrPort, six bool) unix.Sockaddr {
	ip := a.Addr().Unmap()
	switch wildcard := !ip.IsValid() || ip.IsUnspecified(); {
	case six && wildcard:
		return &unix.SockaddrInet6{Port: int(a.Port())}
	case six:
		return &unix.SockaddrInet6{Port: int(a.Port()), Addr: ip.As16(), ZoneId: zoneIndex(ip.Zone())}
	case wildcard:
		return &unix.SockaddrInet4{Port: int(a.Port())}
	case ip.Is4():
		return &unix.SockaddrInet4{Port: int(a.Port()), Addr: ip.As4()}
	}
	return nil
}

func localAddr(fd int) (a netip.AddrPort, six bool, err error) {
	sa, err := unix.Getsockname(fd)
	a, six = addrPort(sa)
	return a, six, os.NewSyscallError("getsockname", err)
}

func addrPort(sa unix.Sockaddr) (a netip.AddrPort, six bool) {
	switch sa := sa.(type) {
	case *unix.SockaddrInet4:
		a = netip.AddrPortFrom(netip.AddrFrom4(sa.Addr), uint16(sa.Port))
	case *unix.SockaddrInet6:
		a, six = netip.AddrPortFrom(netip.AddrFrom16(sa.Addr).Unmap(), uint16(sa.Port)), true
	}
	return a, six
}

func zoneIndex(zone string) uint32 {
	if zone == "" {
		return 0
	}
	if ifi, err := net.InterfaceByName(zone); err == nil {
		return uint32(ifi.Index)
	}
	index, _ := strconv.ParseUint(zone, 10, 32)
	return uint32(index)
}

// IPv6Only reports whether c is an IPv6 socket that takes no IPv4 peers.
func IPv6Only(c syscall.Conn) bool { return isSet(c, unix.IPPROTO_IPV6, unix.IPV6_V6ONLY) }

// ReusesPort reports whether c has SO_REUSEPORT.
func ReusesPort(c syscall.Conn) bool { return isSet(c, unix.SOL_SOCKET, unix.SO_REUSEPORT) }

func isSet(c syscall.Conn, level, option int) bool {
	var v int
	withFD(c, func(fd uintptr) { v, _ = unix.GetsockoptInt(int(fd), level, option) })
	return v != 0
}

// ResetsOnClose reports whether c has SO_LINGER with a time of 0.
func ResetsOnClose(c syscall.Conn) (resets bool) {
	withFD(c, func(fd uintptr) {
		linger, err := unix.GetsockoptLinger(int(fd), unix.SOL_SOCKET, unix.SO_LINGER)
		resets = err == nil && linger.Onoff != 0 && linger.Linger == 0
	})
	return resets
}

// WasReset reports whether c's peer has reset it, and leaves the error for Read.
func WasReset(c *net.TCPConn) bool { return polled(c, 0, false) }

// Ended reports whether c's peer has finished writing, or has reset it.
func Ended(c *net.TCPConn) bool { return polled(c, unix.POLLRDHUP, false) }

// Readable reports whether a read or an accept on c would not wait.
func Readable(c syscall.Conn) bool { return polled(c, unix.POLLIN, true) }

// polled is Ready for a connection, or ifClosed.
func polled(c syscall.Conn, events int16, ifClosed bool) bool {
	ready := ifClosed
	withFD(c, func(fd uintptr) { ready = Ready(int(fd), events) })
	return ready
}

// withFD calls f, unless c is closed.
func withFD(c syscall.Conn, f func(fd uintptr)) {
	if raw, err := c.SyscallConn(); err == nil {
		_ = raw.Control(f)
	}
}

// Waiting is Peek for a connection. It finds no bytes in anything but a bare
// TCP one.
func Waiting(c net.Conn, n int) (waiting string) {
	if tcp, ok := c.(*net.TCPConn); ok {
		withFD(tcp, func(fd uintptr) { waiting = Peek(int(fd), n) })
	}
	return waiting
}

// Peek returns up to n of the bytes that wait in socket fd, and consumes nothing.
func Peek(fd, n int) string {
	// A peek at an empty socket would use up its error.
	if count, _ := unix.IoctlGetInt(fd, unix.SIOCINQ); count == 0 {
		return ""
	}
	buf := make([]byte, n)
	n, _, _ = unix.Recvfrom(fd, buf, unix.MSG_PEEK|unix.MSG_DONTWAIT)
	return string(buf[:max(n, 0)])
}

// Sent returns how many bytes have been written to a TCP socket. Before Linux
// 4.19 it counts only those that are yet to leave.
func Sent(socket syscall.RawConn) (sent uint64, err error) {
	cerr := socket.Control(func(fd uintptr) {
		var info *unix.TCPInfo
		if info, err = unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO); err == nil {
			sent = info.Bytes_sent - info.Bytes_retrans + uint64(info.Notsent_bytes)
		}
	})
	return sent, cmp.Or(cerr, err)
}

func control(c syscall.Conn, f func(fd int) error) error {
	raw, err := c.SyscallConn()
	if err != nil {
		return err
	}
	if cerr := raw.Control(func(fd uintptr) { err = f(int(fd)) }); cerr != nil {
		return cerr
	}
	return err
}

// TryRead reads what waits in c. It returns 0 and nil if nothing does.
func TryRead(c *net.TCPConn, p []byte) (n int, err error) {
	err = control(c, func(fd int) error {
		got, err := unix.Read(fd, p)
		switch n = max(got, 0); {
		case errors.Is(err, unix.EAGAIN):
			return nil
		case got == 0:
			return io.EOF
		}
		return os.NewSyscallError("read", err)
	})
	return n, err
}
