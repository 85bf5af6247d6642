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

// send sends one request, and returns the socket that has its reply. The kernel
// replies inside the send, so nothing waits.
func send(protocol int, kind, flags uint16, body []byte) (fd int, err error) {
	fd, err = unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, protocol)
	if err != nil {
		return -1, os.NewSyscallError("netlink socket", err)
	}
	req := append(make([]byte, unix.NLMSG_HDRLEN, 128), body...)
	host.PutUint32(req, uint32(len(req)))
	host.PutUint16(req[4:], kind)
	host.PutUint16(req[6:], unix.NLM_F_REQUEST|flags)
	if _, err := unix.Write(fd, req); err != nil {
		_ = unix.Close(fd)
		return -1, os.NewSyscallError("netlink write", err)
	}
	return fd, nil
}

// ask is send for a request with one reply. It returns that one's body, which has at
// least size bytes.
func ask(protocol int, kind, flags uint16, body []byte, size int) ([]byte, error) {
	fd, err := send(protocol, kind, flags, body)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	buf := make([]byte, 1024)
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
