package wire

import (
	"net"
	"net/netip"
)

// AddrPort returns a as messages carry addresses: IPv4 in its own form,
// and no zone. It is invalid unless a is a TCP address.
func AddrPort(a net.Addr) netip.AddrPort {
	tcp, ok := a.(*net.TCPAddr)
	if !ok || tcp == nil {
		return netip.AddrPort{}
	}
	return Canonical(tcp.AddrPort())
}

// Canonical is AddrPort for a netip.AddrPort.
func Canonical(a netip.AddrPort) netip.AddrPort {
	return netip.AddrPortFrom(a.Addr().Unmap().WithZone(""), a.Port())
}
