package sock

import (
	"math"
	"net"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// ReleaseAckWith is ReleaseAck with the hop limit (IPv4's TTL) hops on that one
// packet. A socket whose limit is the greatest keeps it: its server may insist on that.
func ReleaseAckWith(socket syscall.RawConn, six bool, hops uint8) {
	level, option := unix.IPPROTO_IP, unix.IP_TTL
	if six {
		level, option = unix.IPPROTO_IPV6, unix.IPV6_UNICAST_HOPS
	}
	_ = socket.Control(func(fd uintptr) {
		was, err := unix.GetsockoptInt(int(fd), level, option)
		if err == nil && was < math.MaxUint8 && unix.SetsockoptInt(int(fd), level, option, int(hops)) == nil {
			defer func() { _ = unix.SetsockoptInt(int(fd), level, option, was) }()
		}
		ReleaseAck(socket)
	})
}

// AckHops returns the hop limit that was left to the packet which completed the
// handshake of c, an accepted connection. ok is false if c hides its socket.
func AckHops(c net.Conn, six bool) (hops uint8, ok bool) {
	// TCP has no use for the multicast limit, so Linux keeps that packet's there.
	level, option := unix.IPPROTO_IP, unix.IP_MULTICAST_TTL
	if six {
		level, option = unix.IPPROTO_IPV6, unix.IPV6_MULTICAST_HOPS
	}
	if socket, shown := c.(syscall.Conn); shown {
		withFD(socket, func(fd uintptr) {
			value, err := unix.GetsockoptInt(int(fd), level, option)
			hops, ok = uint8(value), err == nil
		})
	}
	return hops, ok
}

// Age returns how long ago, at most, an accepted connection that has sent nothing was
// established. It is 0 if c hides its socket.
func Age(c net.Conn) (age time.Duration) {
	const longestTick = 10 * time.Millisecond
	if socket, shown := c.(syscall.Conn); shown {
		withFD(socket, func(fd uintptr) {
			if info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO); err == nil {
				age = time.Duration(info.Last_data_sent)*time.Millisecond + longestTick
			}
		})
	}
	return age
}
