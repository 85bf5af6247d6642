package netlink

import (
	"net/netip"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// An Interface is a network interface.
type Interface struct {
	Index    int
	Name     string
	Hardware []byte
	Flags    uint32 // unix.IFF_UP and the like
	Kind     string // as "vlan" or "veth"; empty for most hardware
	Parent   int    // the index of the one that it is stacked on, if that is in this namespace
}

// An Address is an IP address of an interface.
type Address struct {
	Interface int
	Prefix    netip.Prefix // unmasked
	Tentative bool         // IPv6 is still looking for a duplicate, and nothing can bind to it
}

// Interfaces returns this network namespace's.
func Interfaces() ([]Interface, error) {
	reply, err := syscall.NetlinkRIB(unix.RTM_GETLINK, unix.AF_UNSPEC)
	interfaces, _ := parseListing(reply)
	return interfaces, os.NewSyscallError("netlink", err)
}

// Addresses returns those of every interface, in one request. Package net asks
// for all of them again for each interface.
func Addresses() ([]Address, error) {
	reply, err := syscall.NetlinkRIB(unix.RTM_GETADDR, unix.AF_UNSPEC)
	_, addresses := parseListing(reply)
	return addresses, os.NewSyscallError("netlink", err)
}

// InterfaceFlags returns the Flags of one interface.
func InterfaceFlags(index int) (uint32, error) {
	req := make([]byte, unix.SizeofIfInfomsg)
	host.PutUint32(req[4:], uint32(index))
	reply, err := ask(unix.NETLINK_ROUTE, unix.RTM_GETLINK, 0, req, unix.SizeofIfInfomsg)
	if err != nil {
		return 0, err
	}
	return parseInterface(reply).Flags, nil
}

// parseListing reads the messages that describe an interface or an address.
func parseListing(reply []byte) (interfaces []Interface, addresses []Address) {
	for kind, body := range messages(reply) {
		switch {
		case kind == unix.RTM_NEWLINK && len(body) >= unix.SizeofIfInfomsg:
			interfaces = append(interfaces, parseInterface(body))
		case kind == unix.RTM_NEWADDR && len(body) >= unix.SizeofIfAddrmsg:
			if a := parseAddress(body); a.Prefix.IsValid() {
				addresses = append(addresses, a)
			}
		}
	}
	return interfaces, addresses
}

// parseInterface reads a struct ifinfomsg and its attributes.
func parseInterface(body []byte) Interface {
	i := Interface{Index: int(host.Uint32(body[4:])), Flags: host.Uint32(body[8:])}
	foreignParent := false
	for kind, value := range attributes(body[unix.SizeofIfInfomsg:]) {
		switch {
		case kind == unix.IFLA_IFNAME:
			i.Name = unix.ByteSliceToString(value)
		case kind == unix.IFLA_ADDRESS:
			i.Hardware = slices.Clone(value)
		case kind == unix.IFLA_LINK && len(value) == 4:
			i.Parent = int(host.Uint32(value))
		case kind == unix.IFLA_LINK_NETNSID:
			foreignParent = true
		case kind == unix.IFLA_LINKINFO:
			for kind, value := range attributes(value) {
				if kind == unix.IFLA_INFO_KIND {
					i.Kind = unix.ByteSliceToString(value)
				}
			}
		}
	}
	if foreignParent {
		i.Parent = 0
	}
	return i
}

// parseAddress reads a struct ifaddrmsg and its attributes.
func parseAddress(body []byte) Address {
	var ip netip.Addr
	for kind, value := range attributes(body[unix.SizeofIfAddrmsg:]) {
		// With both, IFA_ADDRESS is the far end of a point-to-point link.
		if kind == unix.IFA_LOCAL || kind == unix.IFA_ADDRESS && !ip.IsValid() {
			ip, _ = netip.AddrFromSlice(value)
		}
	}
	return Address{Interface: int(host.Uint32(body[4:])), Prefix: netip.PrefixFrom(ip, int(body[1])), Tentative: body[2]&unix.IFA_F_TENTATIVE != 0}
}
