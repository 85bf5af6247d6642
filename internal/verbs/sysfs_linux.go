package verbs

import (
	"bytes"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/Mellanox/rdmamap"

	"github.com/l5net/l5/internal/rdma"
)

const ipoibAddressLength = 20

// A sysfsPort is one physical port of a device.
//
// Its interfaces come from its GID table. rdmamap's own map from an interface
// gives only the first device and no port, and misses the IPoIB interface of a
// port whose GUID is not the node's.
type sysfsPort struct{ device, number string }

// A gid is an entry of a port's GID table.
type gid struct {
	value [16]byte
	iface string // empty on InfiniBand, and on iWARP with older kernels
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
func (p sysfsPort) ports(addresses []hostAddress) ([]rdma.Port, error) {
	if err := p.checkState(); err != nil {
		return nil, err
	}
	iwarp := readAttribute(filepath.Join(rdmamap.RdmaClassDir, p.device, "node_type")) == "RNIC"
	serves := gid.servesRoCE
	switch {
	case iwarp:
		serves = gid.servesIWARP
	case p.read("link_layer") == "InfiniBand":
		serves = gid.servesIPoIB
	}

	gids := p.gids()
	var ports []rdma.Port
	for _, a := range addresses {
		if slices.ContainsFunc(gids, func(g gid) bool { return serves(g, a) }) {
			ports = append(ports, rdma.Port{Device: p.device, Interface: a.iface.Index, Address: a.prefix, IWARP: iwarp})
		}
	}
	if len(ports) == 0 {
		iface, name := "its network interface", "NAME"
		if len(gids) > 0 && gids[0].iface != "" {
			iface, name = gids[0].iface, gids[0].iface
		}
		return nil, &lack{p.String() + " has no IP address", fmt.Sprintf("give %s one (ip address add ADDRESS/BITS dev %s)", iface, name)}
	}
	return ports, nil
}

// A RoCE port has a GID for each address, on VLANs and bonds too. The name
// alone could be that of another namespace's interface.
func (g gid) servesRoCE(a hostAddress) bool {
	return g.iface == a.iface.Name && g.value == a.prefix.Addr().As16()
}

// An iWARP port's GID starts with its MAC address.
func (g gid) servesIWARP(a hostAddress) bool {
	if g.iface != "" {
		return g.iface == a.iface.Name
	}
	return bytes.Equal(g.value[:6], a.iface.HardwareAddr)
}

// An IPoIB hardware address ends in its port's GUID, as the GID does.
func (g gid) servesIPoIB(a hostAddress) bool {
	return len(a.iface.HardwareAddr) == ipoibAddressLength && bytes.HasSuffix(a.iface.HardwareAddr, g.value[8:])
}

// gids reads the whole table, because it can have gaps.
func (p sysfsPort) gids() []gid {
	entries, _ := os.ReadDir(p.path("gids"))
	var gids []gid
	for _, entry := range entries {
		value, err := netip.ParseAddr(p.read("gids", entry.Name()))
		if err != nil || value.IsUnspecified() {
			continue
		}
		gids = append(gids, gid{value.As16(), p.read(rdmamap.RdmaGidAttrDir, rdmamap.RdmaGidAttrNdevDir, entry.Name())})
	}
	return gids
}

func (p sysfsPort) path(names ...string) string {
	return filepath.Join(rdmamap.RdmaClassDir, p.device, rdmamap.RdmaPortsdir, p.number, filepath.Join(names...))
}

func (p sysfsPort) read(names ...string) string { return readAttribute(p.path(names...)) }

// readAttribute drops the number from a value like "4: ACTIVE". An attribute
// that cannot be read is empty.
func readAttribute(path string) string {
	content, _ := os.ReadFile(path)
	value := strings.TrimSpace(string(content))
	if _, name, numbered := strings.Cut(value, ": "); numbered {
		return name
	}
	return value
}
