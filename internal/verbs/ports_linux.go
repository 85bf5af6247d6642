//go:build cgo

package verbs

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"

	"github.com/Mellanox/rdmamap"
	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/rdma"
)

func (provider) Ports() ([]rdma.Port, error) {
	devices, err := listDevices()
	if err != nil {
		return nil, err
	}
	if err := checkNode(rdmamap.RdmaUcmDevice, "rdma_ucm"); err != nil {
		return nil, link.ErrNoDevice.Because(err)
	}
	driven, err := drivenDevices()
	if err != nil {
		return nil, err
	}
	addresses, err := hostAddresses()
	if err != nil {
		return nil, link.ErrNoDevice.Because(err)
	}

	var ports []rdma.Port
	var problems []string
	reason := link.ErrNoDevice
	for _, device := range devices {
		if err := checkVerbsNode(device); err != nil {
			problems = append(problems, err.Error())
			continue
		}
		if !slices.Contains(driven, device) {
			reason = link.ErrNoLibrary
			problems = append(problems, "libibverbs has no provider library for "+device+" (Debian's package is ibverbs-providers)")
			continue
		}
		for _, number := range rdmamap.GetPorts(device) {
			found, err := sysfsPort{device, number}.ports(addresses)
			if err != nil {
				problems = append(problems, err.Error())
			}
			ports = append(ports, found...)
		}
	}
	if len(ports) == 0 {
		return nil, reason.With(strings.Join(problems, "; "))
	}
	return ports, nil
}

func listDevices() ([]string, error) {
	devices := rdmamap.GetRdmaDeviceList()
	if len(devices) == 0 {
		return nil, link.ErrNoDevice.With(rdmamap.RdmaClassDir + " lists none")
	}
	slices.Sort(devices)
	return devices, nil
}

func checkVerbsNode(device string) error {
	for _, path := range rdmamap.GetRdmaCharDevices(device) {
		if strings.HasPrefix(filepath.Base(path), rdmamap.RdmaUverbsFilxPrefix) {
			return checkNode(path, "ib_uverbs")
		}
	}
	return fmt.Errorf("%s has no uverbs device: load the module ib_uverbs", device)
}

// checkNode opens the node, since access(2) does not know what a container's
// device rules forbid.
func checkNode(path, module string) error {
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s is missing: load the module %s, or pass the device into the container", path, module)
	}
	if err != nil {
		return fmt.Errorf("cannot open %s to read and write: %w", path, err)
	}
	return unix.Close(fd)
}

// A hostAddress is one IP address of one network interface.
type hostAddress struct {
	iface  net.Interface
	prefix netip.Prefix
}

// hostAddresses leaves out IPv6 link-local addresses, whose zones mean nothing
// to a peer.
func hostAddresses() ([]hostAddress, error) {
	ifaces, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	var all []hostAddress
	for _, iface := range ifaces {
		if iface.Flags&net.FlagUp == 0 {
			continue
		}
		addrs, err := iface.Addrs()
		if err != nil {
			return nil, err
		}
		for _, a := range addrs {
			p, err := netip.ParsePrefix(a.String())
			if err != nil || p.Addr().Is6() && p.Addr().IsLinkLocalUnicast() {
				continue
			}
			all = append(all, hostAddress{iface, p})
		}
	}
	return all, nil
}
