package handshake

import (
	"fmt"
	"net"
	"net/netip"
	"os"

	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/sys/netlink"
	"github.com/l5net/l5/internal/sys/sock"
	"github.com/l5net/l5/internal/wire"
)

// CheckOwner returns nil if the process behind side may speak for the TCP
// socket whose own address is its and whose peer is ours. Anyone can hold a
// door's name or knock at one, so a name alone proves nothing.
//
// Of a process on another host, only that host's address can be known.
func CheckOwner(side *Conn, its, ours netip.AddrPort) error {
	if side.Socket() == nil {
		if remote, ok := side.Channel.(Remote); !ok || remote.Peer() != its.Addr() {
			return reason.ErrUntrusted.With(fmt.Sprintf("it is not on host %v", its.Addr()))
		}
		return nil
	}
	uid, _, err := side.Socket().Peer()
	if err != nil {
		return reason.ErrSystem.Because(err)
	}
	return CheckUser(uid, its, ours)
}

// Trusts reports whether user uid could take this process over anyway.
func Trusts(uid uint32) bool { return uid == 0 || uid == uint32(os.Geteuid()) }

// CheckUser is CheckOwner for a process of user uid on this host.
func CheckUser(uid uint32, its, ours netip.AddrPort) error {
	if Trusts(uid) {
		return nil
	}
	owner, err := netlink.Owner(its, ours)
	if err != nil {
		return reason.ErrUntrusted.Because(fmt.Errorf("it runs as user %d, and the socket's owner is unknown: %w", uid, err))
	}
	if owner != uid {
		return reason.ErrUntrusted.With(fmt.Sprintf("it runs as user %d, and the socket belongs to user %d", uid, owner))
	}
	return nil
}

// IsLayer reports whether c says that it changes the bytes, as TLS does. It must
// then stay, since an upgrade would replace it.
func IsLayer(c net.Conn) bool {
	_, ok := c.(interface{ NetConn() net.Conn })
	return ok
}

// IsDead reports whether tcp, which was accepted with k's addresses, is known to
// have ended. One with a hello in it never counts: it has to take its knock,
// which resets it.
func IsDead(tcp net.Conn, k wire.Knock) bool {
	if bare, ok := tcp.(*net.TCPConn); ok {
		return sock.Ended(bare) && !holdsHello(bare)
	}
	return netlink.AwaitsAccept(k.Target, k.Source) // a wrapper hides the socket
}
