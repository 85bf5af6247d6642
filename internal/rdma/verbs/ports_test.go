//go:build linux && cgo

package verbs

import (
	"cmp"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/rdma"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/sys/netlink"
)

// fakeSysfs puts files in place of the devices' class.
func fakeSysfs(t *testing.T, files map[string]string) {
	old := deviceClass
	t.Cleanup(func() { deviceClass = old })
	deviceClass = t.TempDir()
	for name, content := range files {
		path := filepath.Join(deviceClass, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(content+"\n"), 0o600))
	}
}

func TestNoDevice(t *testing.T) {
	fakeSysfs(t, nil)
	_, err := Provider().Ports()
	require.ErrorIs(t, err, reason.ErrNoDevice)
	_, err = Provider().Open()
	require.ErrorIs(t, err, reason.ErrNoDevice)
}

func TestAMissingLibraryIsNamed(t *testing.T) {
	err := loadFrom(library{file: "libabsent.so.1"})
	require.ErrorIs(t, err, reason.ErrNoLibrary)
	require.ErrorContains(t, err, "libabsent.so.1")
}

func TestRoCEv2IsPreferred(t *testing.T) {
	files := map[string]string{"dev0/ports/1/state": "4: ACTIVE"}
	for index, kind := range map[string]string{"2": "IB/RoCE v1", "3": "RoCE v2"} {
		files["dev0/ports/1/gids/"+index] = "0:0:0:0:0:ffff:0a00:0001"
		files["dev0/ports/1/gid_attrs/ndevs/"+index] = "eth0"
		files["dev0/ports/1/gid_attrs/types/"+index] = kind
	}
	fakeSysfs(t, files)
	addresses := []hostAddress{{&hostInterface{Interface: netlink.Interface{Name: "eth0"}}, netip.MustParsePrefix("10.0.0.1/24")}}
	ports, err := sysfsPort{"dev0", "1"}.ports(addresses, reason.ErrNoLibrary)
	require.NoError(t, err)
	require.Len(t, ports, 1)
	require.Equal(t, 3, ports[0].GIDIndex)
	require.ErrorIs(t, ports[0].Unmanaged, reason.ErrNoLibrary)
}

func TestInfiniBandWithoutAnAddressIsUnmanaged(t *testing.T) {
	fakeSysfs(t, map[string]string{
		"dev0/ports/1/state":      "4: ACTIVE",
		"dev0/ports/1/link_layer": "InfiniBand",
		"dev0/ports/1/gids/0":     "fe80:0:0:0:2:c903:0:1",
	})
	port := sysfsPort{"dev0", "1"}
	ports, err := port.ports(nil, nil)
	require.NoError(t, err)
	require.Len(t, ports, 1)
	require.False(t, ports[0].Address.IsValid())
	require.ErrorIs(t, ports[0].Unmanaged, reason.ErrNoDevice)

	var s survey
	s.addresses(port)
	require.True(t, s[0].DeclaredOnly)
	require.Contains(t, s[0].Text, "no IP address, so only declared peers")
	require.Contains(t, s[0].Cure, "ip address add")
}

// addressEach brings each interface up, with one address.
func addressEach(interfaces []netlink.Interface, prefixes ...string) []hostAddress {
	var addresses []netlink.Address
	for i, prefix := range prefixes {
		interfaces[i].Flags |= unix.IFF_UP
		addresses = append(addresses, netlink.Address{Interface: interfaces[i].Index, Prefix: netip.MustParsePrefix(prefix)})
	}
	return matchAddresses(interfaces, addresses)
}

func TestAnIWARPPortHasItsVLANs(t *testing.T) {
	addresses := addressEach([]netlink.Interface{
		{Index: 1, Name: "eth0"},
		{Index: 2, Name: "vlan", Kind: "vlan", Parent: 1},
		{Index: 3, Name: "nested", Kind: "vlan", Parent: 2},
		{Index: 4, Name: "macvlan", Kind: "macvlan", Parent: 1},
		{Index: 5, Name: "foreign", Kind: "vlan"},
	}, "10.1.0.1/24", "10.2.0.1/24", "10.3.0.1/24", "10.4.0.1/24", "10.5.0.1/24")
	for own, want := range map[string][]int{"eth0": {1, 2, 3}, "vlan": {1, 2}} {
		fakeSysfs(t, map[string]string{
			"dev0/node_type":                 "4: RNIC",
			"dev0/ports/1/state":             "4: ACTIVE",
			"dev0/ports/1/gids/0":            "5254:0:a:0:0:0:0:0",
			"dev0/ports/1/gid_attrs/ndevs/0": own,
		})
		ports, err := sysfsPort{"dev0", "1"}.ports(addresses, nil)
		require.NoError(t, err)
		var got []int
		for _, p := range ports {
			got = append(got, p.Interface)
		}
		require.Equal(t, want, got, own)
	}
}

func TestAPortFindsItsAddresses(t *testing.T) {
	mac := net.HardwareAddr{0x52, 0x54, 0, 0, 0, 0x0a}
	ipoib := append(make(net.HardwareAddr, 12), 0, 2, 0xc9, 3, 0, 0, 0, 2)
	interfaces := []netlink.Interface{
		{Index: 1, Name: "lo"}, {Index: 2, Name: "eth0", Hardware: mac}, {Index: 3, Name: "eth0.7"}, {Index: 4, Name: "ib1", Hardware: ipoib},
	}
	addresses := addressEach(interfaces, "127.0.0.1/8", "10.0.0.1/24", "10.0.7.1/24", "10.1.0.1/16")
	for name, c := range map[string]struct {
		node, state, layer, gid, iface string
		want                           int // an index into addresses
		problem                        string
	}{
		"RoCE":           {gid: "0:0:0:0:0:ffff:0a00:0001", iface: "eth0", want: 1},
		"RoCE on a VLAN": {gid: "0:0:0:0:0:ffff:0a00:0701", iface: "eth0.7", want: 2},
		"iWARP":          {node: "4: RNIC", gid: "5254:0:a:0:0:0:0:0", iface: "eth0", want: 1},
		"iWARP, unnamed": {node: "4: RNIC", gid: "5254:0:a:0:0:0:0:0", want: 1},
		"IPoIB":          {layer: "InfiniBand", gid: "fe80:0:0:0:2:c903:0:2", want: 3},
		"no address":     {gid: "fe80:0:0:0:5054:ff:fe00:a", iface: "eth0", problem: "no IP address: give eth0 one"},
		"a port not up":  {state: "1: DOWN", problem: "port 2 of dev0 is not active: its state is DOWN"},
	} {
		t.Run(name, func(t *testing.T) {
			fakeSysfs(t, map[string]string{
				"dev0/node_type":                 cmp.Or(c.node, "1: CA"),
				"dev0/ports/2/state":             cmp.Or(c.state, "4: ACTIVE"),
				"dev0/ports/2/link_layer":        cmp.Or(c.layer, "Ethernet"),
				"dev0/ports/2/rate":              "2.5 Gb/sec (1X SDR)",
				"dev0/ports/2/gids/0":            "0:0:0:0:0:0:0:0",
				"dev0/ports/2/gids/5":            c.gid,
				"dev0/ports/2/gid_attrs/ndevs/5": c.iface,
			})
			ports, err := sysfsPort{"dev0", "2"}.ports(addresses, nil)
			if c.problem != "" {
				require.ErrorContains(t, err, c.problem)
				return
			}
			require.NoError(t, err)
			a := addresses[c.want]
			want := rdma.Port{Device: "dev0", Number: 2, Rate: 2500, Interface: a.iface.Index, Address: a.prefix, IWARP: c.node != ""}
			if c.node == "" && c.layer == "" {
				want.GIDIndex = 5
			}
			require.Equal(t, []rdma.Port{want}, ports)
		})
	}
}

func TestAGIDTableIsReadWholeOnlyForANewAddress(t *testing.T) {
	const value = "0:0:0:0:0:ffff:0a00:0001"
	fakeSysfs(t, map[string]string{"dev0/ports/1/gids/100": value})
	port := sysfsPort{"dev0", "1"}
	indices := func(addresses ...hostAddress) (all []int) {
		for _, g := range port.gids(addresses) {
			all = append(all, g.index)
		}
		return all
	}
	all := addressEach([]netlink.Interface{{Index: 1}, {Index: 2}, {Index: 3, Flags: unix.IFF_NOARP}}, "10.0.0.1/24", "10.0.1.1/24", "10.96.0.1/32")
	first, second, service := all[0], all[1], all[2]
	require.Equal(t, []int{100}, indices(first))

	for _, index := range []string{"3", "101", "900"} {
		require.NoError(t, os.WriteFile(port.path("gids", index), []byte(value), 0o600))
	}
	require.Equal(t, []int{3, 100, 101}, indices(first, service))
	require.Equal(t, []int{3, 100, 101, 900}, indices(first, second))
}
