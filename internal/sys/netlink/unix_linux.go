package netlink

import (
	"os"

	"golang.org/x/sys/unix"
)

// From linux/unix_diag.h.
const (
	unixRequestSize, unixReplySize = 24, 16
	showPeer, showQueues           = 0x04, 0x10
	peerAttribute, queuesAttribute = 2, 4
)

// A UnixSocket is one end of a connection.
type UnixSocket struct {
	Peer   uint32 // the other's inode, or 0 once that has closed
	Unread uint32 // incoming bytes
}

// UnixSockets adds the connected Unix sockets of the calling thread's network
// namespace to byInode.
func UnixSockets(byInode map[uint32]UnixSocket) error {
	req := make([]byte, unixRequestSize)
	req[0] = unix.AF_UNIX
	host.PutUint32(req[4:], ^uint32(1<<unix.BPF_TCP_LISTEN))
	host.PutUint32(req[12:], showPeer|showQueues)
	fd, err := send(unix.NETLINK_SOCK_DIAG, unix.SOCK_DIAG_BY_FAMILY, unix.NLM_F_DUMP, req)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	// The kernel makes each part of its reply inside the call before, so nothing waits.
	for buf := make([]byte, 32<<10); ; {
		n, err := unix.Read(fd, buf)
		if err != nil {
			return os.NewSyscallError("netlink read", err)
		}
		if done, err := parseUnixSockets(buf[:n], byInode); done {
			return err
		}
	}
}

// parseUnixSockets reads one part of a reply, and reports whether it was the last.
func parseUnixSockets(part []byte, byInode map[uint32]UnixSocket) (done bool, err error) {
	for kind, body := range messages(part) {
		switch {
		case kind == unix.NLMSG_DONE, kind == unix.NLMSG_ERROR:
			if len(body) >= 4 && host.Uint32(body) != 0 {
				err = os.NewSyscallError("netlink", unix.Errno(-int32(host.Uint32(body))))
			}
			return true, err
		case kind == unix.SOCK_DIAG_BY_FAMILY && len(body) >= unixReplySize:
			var s UnixSocket
			for kind, value := range attributes(body[unixReplySize:]) {
				if len(value) >= 4 && kind == peerAttribute {
					s.Peer = host.Uint32(value)
				} else if len(value) >= 4 && kind == queuesAttribute {
					s.Unread = host.Uint32(value)
				}
			}
			byInode[host.Uint32(body[4:])] = s
		}
	}
	return false, nil
}
