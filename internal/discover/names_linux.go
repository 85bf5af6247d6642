package discover

import (
	"net"
	"net/netip"
	"strconv"
	"syscall"

	"github.com/l5net/l5/internal/sys/sock"
	"github.com/l5net/l5/internal/wire"
)

// A door's name is an abstract Unix address. Like the port, it belongs to the
// network namespace and vanishes with its holder.
const namePrefix = "@l5net/"

func exactName(a netip.AddrPort) string { return namePrefix + a.String() }

func dualStackName(port uint16) string { return namePrefix + "*:" + strconv.Itoa(int(port)) }

// siblingName returns the name of one of the listeners that share name.
func siblingName(name string, index int) string {
	if index == 0 {
		return name
	}
	return name + "#" + strconv.Itoa(index)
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
