package netlink

import (
	"cmp"
	"encoding/binary"
	"errors"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"
)

// errNoDiag must not match ENOENT, which here says only that there is no such socket.
var errNoDiag = errors.New("the kernel has no sock_diag for TCP (the modules inet_diag and tcp_diag)")

// Owner returns the user of the TCP socket, in this network namespace, whose
// own address is local and whose peer is remote. With no such connection, its
// error wraps ENOENT.
func Owner(local, remote netip.AddrPort) (uid uint32, err error) {
	s, err := lookUp(local, remote)
	if s.listens { // anyone can listen on the port of a client that is on another host
		return 0, os.NewSyscallError("netlink", unix.ENOENT)
	}
	return s.uid, err
}

// AwaitsAccept reports whether the connection with those addresses is known to
// be in its listener's queue.
func AwaitsAccept(local, remote netip.AddrPort) bool {
	s, err := lookUp(local, remote)
	return err == nil && !s.listens && s.inode == 0
}

// Listening returns nil if some socket takes TCP connections to a. If none
// does, its error wraps ENOENT.
func Listening(a netip.AddrPort) error {
	_, err := lookUp(a, netip.AddrPortFrom(a.Addr(), 0))
	return err
}

// ListenerOwner returns the user of the socket that takes TCP connections to a.
func ListenerOwner(a netip.AddrPort) (uid uint32, err error) {
	s, err := lookUp(a, netip.AddrPortFrom(a.Addr(), 0))
	return s.uid, err
}

type socket struct {
	uid, inode uint32 // the inode is 0 until a descriptor refers to it
	listens    bool
}

// lookUp finds a connection or, failing that, the listener that would get it.
func lookUp(local, remote netip.AddrPort) (socket, error) {
	req := diagRequest(local.Addr())
	host.PutUint32(req[4:], ^uint32(0)) // any state
	binary.BigEndian.PutUint16(req[8:], local.Port())
	binary.BigEndian.PutUint16(req[10:], remote.Port())
	copy(req[12:], local.Addr().AsSlice())
	copy(req[28:], remote.Addr().AsSlice())
	host.PutUint64(req[48:], ^uint64(0)) // any cookie

	const size, stateAt, uidAt, inodeAt = 72, 1, 64, 68 // struct inet_diag_msg
	reply, err := ask(unix.NETLINK_SOCK_DIAG, unix.SOCK_DIAG_BY_FAMILY, 0, req, size)
	switch {
	case errors.Is(err, unix.ENOENT):
		return socket{}, cmp.Or(checkDiag(local.Addr()), err)
	case errors.Is(err, unix.EPROTONOSUPPORT):
		return socket{}, errNoDiag
	case err != nil:
		return socket{}, err
	}
	return socket{host.Uint32(reply[uidAt:]), host.Uint32(reply[inodeAt:]), reply[stateAt] == unix.BPF_TCP_LISTEN}, nil
}

// checkDiag returns nil if the kernel can look for sockets like a's. One that lacks
// a module says ENOENT too, but also to a dump of no states, which cannot miss.
func checkDiag(a netip.Addr) error {
	_, err := ask(unix.NETLINK_SOCK_DIAG, unix.SOCK_DIAG_BY_FAMILY, unix.NLM_F_DUMP, diagRequest(a), 0)
	if errors.Is(err, unix.ENOENT) {
		return errNoDiag
	}
	return err
}

// diagRequest returns a struct inet_diag_req_v2 for TCP in a's family.
func diagRequest(a netip.Addr) []byte {
	req := make([]byte, 56)
	req[0], req[1] = family(a), unix.IPPROTO_TCP
	return req
}
