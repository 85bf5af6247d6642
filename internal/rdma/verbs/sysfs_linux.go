package verbs

import (
	"bytes"
	"cmp"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/rdma"
	"github.com/l5net/l5/internal/reason"
)

const ipoibAddressLength = 20

// deviceClass has a directory for each device. Tests move it.
var deviceClass = "/sys/class/infiniband"

// A sysfsPort is one physical port of a device. Its interfaces come from its GID table.
type sysfsPort struct{ device, number string }

// A gid is an entry of a port's GID table.
type gid struct {
	index int
	value [16]byte
	iface string // empty on InfiniBand, and on iWARP with older kernels
}

func portsOf(device string) []sysfsPort {
	var ports []sysfsPort
	for _, number := range namesIn(filepath.Join(deviceClass, device, "ports")) {
		ports = append(ports, sysfsPort{device, number})
	}
	slices.SortFunc(ports, func(a, b sysfsPort) int { return cmp.Compare(a.index(), b.index()) })
	return ports
}

// isRNIC reports whether a device is iWARP.
func isRNIC(device string) bool {
	return readAttribute(filepath.Join(deviceClass, device, "node_type")) == "RNIC"
}

func (p sysfsPort) index() uint8 {
	n, _ := strconv.ParseUint(p.number, 10, 8)
	return uint8(n)
}

// rate turns a value like "2.5 Gb/sec (1X SDR)" into Mb/s.
func (p sysfsPort) rate() int {
	number, _, _ := strings.Cut(p.read("rate"), " Gb/sec")
	gigabits, _ := strconv.ParseFloat(number, 64)
	return int(gigabits * 1000)
}

func (p sysfsPort) String() string { return "port " + p.number + " of " + p.device }

func (p sysfsPort) checkState() error {
	state := p.read("state")
	if state == "ACTIVE" {
		return nil
	}
	cure := "bring its interface up (rdma link show names it; ip link set NAME up), and check the cable"
	if state == "INIT" {
		cure = "start a subnet manager on the fabric, such as opensm"
	}
	return &lack{fmt.Sprintf("%v is not active: its state is %s", p, state), cure}
}

// ports returns those of the host's addresses that lead to p, or why none does.
// InfiniBand needs none. unmanaged is why the host has no rdma_cm, or nil.
func (p sysfsPort) ports(addresses []hostAddress, unmanaged error) ([]rdma.Port, error) {
	if err := p.checkState(); err != nil {
		return nil, err
	}
	bare := rdma.Port{Device: p.device, Number: p.index(), Rate: p.rate(), Unmanaged: unmanaged, IWARP: isRNIC(p.device)}
	infiniBand := p.read("link_layer") == "InfiniBand"
	serves := gid.servesRoCE
	switch {
	case bare.IWARP:
		serves = gid.servesIWARP
	case infiniBand:
		serves = gid.servesIPoIB
	}

	gids := p.gids(addresses)
	var ports []rdma.Port
	for _, a := range addresses {
		if !slices.ContainsFunc(gids, func(g gid) bool { return serves(g, a) }) {
			continue
		}
		port := bare
		port.Interface, port.Address = a.iface.Index, a.prefix
		if !bare.IWARP && !infiniBand {
			own := slices.DeleteFunc(slices.Clone(gids), func(g gid) bool { return !serves(g, a) })
			port.GIDIndex = own[max(slices.IndexFunc(own, p.isRoCEv2), 0)].index
		}
		ports = append(ports, port)
	}
	if len(ports) > 0 {
		return ports, nil
	}

	iface, name := "its network interface", "NAME"
	if len(gids) > 0 && gids[0].iface != "" {
		iface, name = gids[0].iface, gids[0].iface
	}
	err := &lack{p.String() + " has no IP address", fmt.Sprintf("give %s one (ip address add ADDRESS/BITS dev %s)", iface, name)}
	if bare.IWARP || !infiniBand {
		return nil, err
	}
	bare.Unmanaged = reason.ErrNoDevice.Because(err)
	return []rdma.Port{bare}, nil
}

func (p sysfsPort) isRoCEv2(g gid) bool {
	return p.read("gid_attrs", "types", strconv.Itoa(g.index)) == "RoCE v2"
}

// A RoCE port has a GID for each address, on VLANs and bonds too. The name
// alone could be that of another namespace's interface.
func (g gid) servesRoCE(a hostAddress) bool {
	return g.iface == a.iface.Name && g.value == a.prefix.Addr().As16()
}

// An iWARP port has one GID, which starts with its MAC address. rdma_cm takes a
// VLAN and its real interface for each other.
func (g gid) servesIWARP(a hostAddress) bool {
	if g.iface != "" {
		return g.iface == a.iface.Name || slices.Contains(a.iface.vlanKin, g.iface)
	}
	return bytes.Equal(g.value[:6], a.iface.Hardware)
}

// An IPoIB hardware address ends in its port's GUID, as the GID does.
func (g gid) servesIPoIB(a hostAddress) bool {
	return len(a.iface.Hardware) == ipoibAddressLength && bytes.HasSuffix(a.iface.Hardware, g.value[8:])
}

func (p sysfsPort) gidAt(index int) ([16]byte, bool) {
	value, err := netip.ParseAddr(p.read("gids", strconv.Itoa(index)))
	return value.As16(), err == nil && !value.IsUnspecified()
}

func (p sysfsPort) path(names ...string) string {
	return filepath.Join(deviceClass, p.device, "ports", p.number, filepath.Join(names...))
}

func (p sysfsPort) read(names ...string) string { return readAttribute(p.path(names...)) }

// namesIn returns a directory's entries, sorted. One that cannot be read has none.
func namesIn(dir string) (names []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// readAttribute drops the number from a value like "4: ACTIVE". An attribute
// that cannot be read is empty.
func readAttribute(path string) string {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0) // package os takes thrice the system calls
	if err != nil {
		return ""
	}
	defer unix.Close(fd)
	var content [256]byte
	n, _ := unix.Read(fd, content[:])
	value := strings.TrimSpace(string(content[:max(n, 0)]))
	if _, name, numbered := strings.Cut(value, ": "); numbered {
		return name
	}
	return value
}
