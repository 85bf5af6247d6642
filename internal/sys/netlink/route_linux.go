package netlink

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// A Route says how packets to one address leave.
type Route struct {
	Local     bool       // the address is this network namespace's own
	Source    netip.Addr // what an unbound socket would send from; a sandbox may not say
	Interface int
}

// RouteTo returns the kernel's route to dst.
//
// gVisor has no table of local routes. For an address of its own it gives the route
// that a neighbour would get, or an error if there is none. There the list of
// addresses says what is local.
func RouteTo(dst netip.Addr) (Route, error) {
	zone, err := zoneIndex(dst)
	if err != nil {
		return Route{}, err
	}
	req := make([]byte, unix.SizeofRtMsg, 64)
	req[0], req[1] = family(dst), byte(dst.BitLen())
	req = appendAttribute(req, unix.RTA_DST, dst.AsSlice()) // gVisor wants it first
	if zone != 0 {
		req = appendAttribute(req, unix.RTA_OIF, host.AppendUint32(nil, uint32(zone)))
	}
	reply, err := ask(unix.NETLINK_ROUTE, unix.RTM_GETROUTE, 0, req, unix.SizeofRtMsg)
	var route Route
	if err == nil {
		var hasTables bool
		if route, hasTables = parseRoute(reply); hasTables {
			return route, nil
		}
	}
	addresses, listErr := Addresses()
	if own := localRoute(addresses, dst, zone); own.Local {
		return own, nil
	}
	route.Local = false
	return route, cmp.Or(err, listErr)
}

// zoneIndex returns the interface to which a link-local address is confined, or 0.
// Another link may have the same address.
func zoneIndex(a netip.Addr) (int, error) {
	if a.Zone() == "" || !a.IsLinkLocalUnicast() {
		return 0, nil
	}
	interfaces, err := Interfaces()
	if i := slices.IndexFunc(interfaces, func(i Interface) bool { return i.Name == a.Zone() || strconv.Itoa(i.Index) == a.Zone() }); i >= 0 {
		return interfaces[i].Index, nil
	}
	return 0, cmp.Or(err, error(unix.ENODEV))
}

// localRoute returns the route to dst if one of addresses makes it local.
func localRoute(addresses []Address, dst netip.Addr, zone int) Route {
	for _, a := range addresses {
		own := a.Prefix.Addr()
		matches := own == dst.WithZone("") || own.IsLoopback() && dst.IsLoopback() && a.Prefix.Contains(dst)
		if matches && !a.Tentative && (zone == 0 || zone == a.Interface) {
			return Route{Local: true, Source: own, Interface: a.Interface}
		}
	}
	return Route{}
}

// parseRoute reads a struct rtmsg, and as many of its attributes as are whole. Linux
// always names the route's table there, and gVisor, which has only one, never does.
func parseRoute(reply []byte) (route Route, hasTables bool) {
	const typeAt = 7 // in struct rtmsg
	route.Local = reply[typeAt] == unix.RTN_LOCAL
	for kind, value := range attributes(reply[unix.SizeofRtMsg:]) {
		switch {
		case kind == unix.RTA_TABLE:
			hasTables = true
		case kind == unix.RTA_PREFSRC:
			route.Source, _ = netip.AddrFromSlice(value)
		case kind == unix.RTA_OIF && len(value) == 4:
			route.Interface = int(host.Uint32(value))
		}
	}
	return route, hasTables
}
