package negotiate

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"
	"syscall"

	"github.com/l5net/l5/internal/handshake"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/sys/netlink"
	"github.com/l5net/l5/internal/sys/sock"
	"github.com/l5net/l5/internal/wire"
)

// A door's name is an abstract Unix address. Like the port, it belongs to the
// network namespace and vanishes with its holder.
const namePrefix = "@l5net/"

func exactName(a netip.AddrPort) string { return namePrefix + a.String() }

func dualStackName(port uint16) string { return namePrefix + "*:" + strconv.Itoa(int(port)) }

// slotName returns the name of one of the listeners that share name.
func slotName(name string, slot int) string {
	if slot == 0 {
		return name
	}
	return name + "#" + strconv.Itoa(slot)
}

// doorName returns the name of ln's door, or "" if ln is not a TCP listener.
func doorName(ln net.Listener) string {
	a := wire.AddrPort(ln.Addr())
	if !a.IsValid() {
		return ""
	}
	if a.Addr() == netip.IPv6Unspecified() {
		if c, ok := ln.(syscall.Conn); !ok || !sock.IPv6Only(c) {
			return dualStackName(a.Port())
		}
	}
	return exactName(a)
}

// doorNames returns the names of the doors that could serve target, in the
// order in which the kernel prefers their listeners.
func doorNames(target netip.AddrPort) []string {
	wildcard := netip.IPv6Unspecified()
	if target.Addr().Is4() {
		wildcard = netip.IPv4Unspecified()
	}
	return []string{exactName(target), exactName(netip.AddrPortFrom(wildcard, target.Port())), dualStackName(target.Port())}
}

// checkOwner returns nil if the process behind side may speak for the TCP
// socket whose own address is its and whose peer is ours. Anyone can hold a
// name or knock at one, so a name alone proves nothing.
//
// Of a process on another host, only that host's address can be known.
func checkOwner(side handshake.Channel, its, ours netip.AddrPort) error {
	local, ok := side.(*sock.Unix)
	if !ok {
		if remote, ok := side.(handshake.Remote); !ok || remote.Peer() != its.Addr() {
			return reason.ErrUntrusted.With(fmt.Sprintf("it is not on host %v", its.Addr()))
		}
		return nil
	}
	uid, _, err := local.Peer()
	if err != nil {
		return reason.ErrSystem.Because(err)
	}
	if uid == 0 || uid == uint32(os.Geteuid()) {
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
