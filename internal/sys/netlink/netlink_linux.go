package netlink

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"
)

var (
	host     = binary.NativeEndian
	errShort = errors.New("short netlink reply")
)

// ask sends one request and returns the body of its one reply, which has at
// least size bytes. The kernel replies inside the send, so nothing waits.
func ask(protocol int, kind, flags uint16, body []byte, size int) ([]byte, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, protocol)
	if err != nil {
		return nil, os.NewSyscallError("netlink socket", err)
	}
	defer unix.Close(fd)

	buf := make([]byte, 1024)
	length := unix.NLMSG_HDRLEN + copy(buf[unix.NLMSG_HDRLEN:], body)
	host.PutUint32(buf, uint32(length))
	host.PutUint16(buf[4:], kind)
	host.PutUint16(buf[6:], unix.NLM_F_REQUEST|flags)
	if _, err := unix.Write(fd, buf[:length]); err != nil {
		return nil, os.NewSyscallError("netlink write", err)
	}
	n, err := unix.Read(fd, buf)
	if err != nil {
		return nil, os.NewSyscallError("netlink read", err)
	}
	return parseReply(buf[:n], size)
}

// parseReply returns a reply's body, which has at least size bytes, or its error.
func parseReply(reply []byte, size int) ([]byte, error) {
	const errnoSize = 4
	if len(reply) >= unix.NLMSG_HDRLEN+errnoSize {
		kind, errno := host.Uint16(reply[4:]), unix.Errno(-int32(host.Uint32(reply[unix.NLMSG_HDRLEN:])))
		if kind == unix.NLMSG_ERROR || kind == unix.NLMSG_DONE && errno != 0 { // a dump fails in its last message
			return nil, os.NewSyscallError("netlink", errno)
		}
	}
	if len(reply) < unix.NLMSG_HDRLEN+size {
		return nil, errShort
	}
	return reply[unix.NLMSG_HDRLEN:], nil
}

func family(a netip.Addr) byte {
	if a.Is4() {
		return unix.AF_INET
	}
	return unix.AF_INET6
}
