package dialer

import (
	"math"
	"net"
	"net/netip"
	"strconv"

	"github.com/l5net/l5/internal/wire"
)

// takeLocal removes d's LocalAddr, and returns the network and address that lead package
// net to the same target without it. It leaves a wrong one for that package to report.
func takeLocal(d *net.Dialer, network, address string) (local *net.TCPAddr, _, _ string) {
	local, _ = d.LocalAddr.(*net.TCPAddr)
	if local == nil || local.Port < 0 || local.Port > math.MaxUint16 || len(local.IP) > 0 && local.IP.To16() == nil {
		return nil, network, address
	}
	own := wire.AddrPort(local).Addr()
	host, port, malformed := net.SplitHostPort(address)
	target, notLiteral := netip.ParseAddr(host)
	target = target.Unmap()
	specific := own.IsValid() && !own.IsUnspecified()
	switch {
	case malformed != nil, network == "tcp4" && own.Is6(), network == "tcp6" && own.Is4() && specific:
		return nil, network, address
	case host == "" || target == netip.IPv4Unspecified():
		if own.Is6() && network == "tcp" { // the local address decides the family
			network, address = "tcp6", ":"+port
		}
	case !specific || target.IsUnspecified():
	case notLiteral != nil: // only the name's addresses of that family will do
		if network = "tcp6"; own.Is4() {
			network = "tcp4"
		}
	case own.Is4() != target.Is4():
		return nil, network, address
	}
	d.LocalAddr = nil
	return local, network, address
}

// targetOf returns the address that a connect to address reaches. The kernel
// takes a wildcard to mean loopback or, on an IPv4 socket, its own address.
func targetOf(network, address string, local *net.TCPAddr) netip.AddrPort {
	host, service, _ := net.SplitHostPort(address)
	ip, _ := netip.ParseAddr(host)
	if ip = ip.Unmap(); !ip.IsValid() || ip.IsUnspecified() {
		own := wire.AddrPort(local).Addr()
		switch from4 := own.Is4() && !own.IsUnspecified(); {
		case from4 && network == "tcp4":
			ip = own
		case from4 || network == "tcp4":
			ip = netip.AddrFrom4([4]byte{127, 0, 0, 1})
		default:
			ip = netip.IPv6Loopback()
		}
	}
	port, _ := strconv.ParseUint(service, 10, 16)
	return netip.AddrPortFrom(ip, uint16(port))
}
