//go:build amd64 || arm64

package faulttest

import (
	"encoding/binary"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

var host = binary.NativeEndian

// oldGVisor is gVisor at the end of 2023. The paths below are in its pkg/sentry/socket.
var oldGVisor = sandbox{oldRelease, edgeOnlyWhenEmpty, noHangUpEvents, noLocalRoutes, noDiagProtocol, noQueueLength}

var oldRelease = quirk{unix.SYS_UNAME, func(c caller) verdict {
	var name unix.Utsname
	copy(name.Release[:], "4.4.0")
	b, _ := binary.Append(nil, host, name)
	c.store(0, 0, b)
	return returns(0)
}}

// Enqueue, in unix/transport/queue.go, notified only for a queue's first message.
// Linux cannot queue a byte silently, so this drops it: only a ring is sent this way.
var edgeOnlyWhenEmpty = quirk{unix.SYS_SENDTO, func(c caller) verdict {
	return c.onSocket(c.args[0], unix.AF_UNIX, 0, func(fd int) verdict {
		if unread, _ := unix.IoctlGetInt(fd, unix.SIOCOUTQ); unread > 0 && c.args[2] == 1 {
			return returns(1)
		}
		return verdict{}
	})
}}

// Readiness, in unix/transport/connectioned.go, knew only readable and writable.
var noHangUpEvents = quirk{unix.SYS_PPOLL, func(c caller) verdict {
	const eventsAt, returnedAt = 4, 6 // in struct pollfd
	if c.args[1] != 1 {
		return verdict{}
	}
	asked := c.load(0, returnedAt)
	return c.onSocket(uint64(host.Uint32(asked)), unix.AF_UNIX, 0, func(fd int) verdict {
		p := []unix.PollFd{{Fd: int32(fd), Events: int16(host.Uint16(asked[eventsAt:]))}}
		for err := error(unix.EINTR); err == unix.EINTR; { //nolint:errorlint // an Errno is never wrapped here
			_, err = unix.Poll(p, 0)
		}
		events := p[0].Revents & (unix.POLLIN | unix.POLLOUT)
		c.store(0, returnedAt, host.AppendUint16(nil, uint16(events)))
		return returns(int(min(events, 1)))
	})
}}

// dumpRoutes, in netlink/route/protocol.go, says "unicast" of every route, loopback's
// too, and names no table or source.
var noLocalRoutes = routeReply(func(m syscall.NetlinkMessage) (uint16, []byte) {
	body := []byte{m.Data[0], m.Data[1], 0, 0, unix.RT_TABLE_MAIN, unix.RTPROT_UNSPEC, unix.RT_SCOPE_LINK, unix.RTN_UNICAST}
	body = host.AppendUint32(body, unix.RTM_F_CLONED)
	attributes, _ := syscall.ParseNetlinkRouteAttr(&m)
	for _, a := range attributes {
		if slices.Contains([]uint16{unix.RTA_DST, unix.RTA_OIF, unix.RTA_GATEWAY}, a.Attr.Type) {
			body = append(host.AppendUint16(host.AppendUint16(body, a.Attr.Len), a.Attr.Type), a.Value...)
		}
	}
	return unix.RTM_NEWROUTE, body
})

// It fails for an address that no route covers, even its own.
var noRoutes = routeReply(func(syscall.NetlinkMessage) (uint16, []byte) {
	errno := -int32(unix.EOPNOTSUPP)
	return unix.NLMSG_ERROR, host.AppendUint32(nil, uint32(errno))
})

// routeReply replaces each route that is read.
func routeReply(replace func(syscall.NetlinkMessage) (kind uint16, body []byte)) quirk {
	return quirk{unix.SYS_READ, func(c caller) verdict {
		return c.onSocket(c.args[0], unix.AF_NETLINK, unix.NETLINK_ROUTE, func(fd int) verdict {
			buf := make([]byte, c.args[2])
			n, _, _ := unix.Recvfrom(fd, buf, unix.MSG_PEEK|unix.MSG_DONTWAIT)
			messages, _ := syscall.ParseNetlinkMessage(buf[:max(n, 0)])
			if len(messages) != 1 || messages[0].Header.Type != unix.RTM_NEWROUTE {
				return verdict{}
			}
			kind, body := replace(messages[0])
			header, _ := binary.Append(nil, host, unix.NlMsghdr{Len: uint32(unix.NLMSG_HDRLEN + len(body)), Type: kind})
			c.store(1, 0, append(header, body...))
			return returns(len(header) + len(body))
		})
	}}
}

// netlink/provider.go has none for sock_diag.
var noDiagProtocol = quirk{unix.SYS_SOCKET, func(c caller) verdict {
	if c.args[0] == unix.AF_NETLINK && c.args[2] == unix.NETLINK_SOCK_DIAG {
		return verdict{errno: unix.EPROTONOSUPPORT}
	}
	return verdict{}
}}

// TCP_INFO, in netstack/netstack.go, leaves a listener's counts at 0.
var noQueueLength = quirk{unix.SYS_GETSOCKOPT, func(c caller) verdict {
	if c.args[1] != unix.IPPROTO_TCP || c.args[2] != unix.TCP_INFO {
		return verdict{}
	}
	c.store(3, 0, make([]byte, host.Uint32(c.load(4, 4))))
	return returns(0)
}}

// These ask Linux about a family or a protocol that has no module, so the answers
// are its own.
var (
	noInetDiag = diagRequest(0, unix.AF_UNSPEC)
	noTCPDiag  = diagRequest(1, unix.IPPROTO_PUP)
)

// diagRequest changes one byte of each struct inet_diag_req_v2.
func diagRequest(at int, value byte) quirk {
	return quirk{unix.SYS_WRITE, func(c caller) verdict {
		return c.onSocket(c.args[0], unix.AF_NETLINK, unix.NETLINK_SOCK_DIAG, func(int) verdict {
			c.store(1, unix.NLMSG_HDRLEN+at, []byte{value})
			return verdict{}
		})
	}}
}

func forbidden(c call) quirk {
	return quirk{c, func(caller) verdict { return verdict{errno: unix.EPERM} }}
}
