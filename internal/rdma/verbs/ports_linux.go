package verbs

import (
	"errors"
	"slices"
	"strings"

	"github.com/l5net/l5/internal/rdma"
	"github.com/l5net/l5/internal/reason"
)

func (provider) Ports() ([]rdma.Port, error) {
	if err := CheckBuild(); err != nil {
		return nil, err
	}
	devices, err := listDevices()
	if err != nil {
		return nil, err
	}
	driven, err := drivenDevices()
	if err != nil {
		return nil, err
	}
	addresses, err := hostAddresses()
	if err != nil {
		return nil, reason.ErrNoDevice.Because(err)
	}

	unmanaged := checkManager()
	var ports []rdma.Port
	var problems []string
	why := reason.ErrNoDevice
	for _, device := range devices {
		if err := checkVerbsNode(device); err != nil {
			problems = append(problems, err.Error())
			continue
		}
		if err := checkProvider(device, driven); err != nil {
			why = reason.ErrNoLibrary
			problems = append(problems, err.Error())
			continue
		}
		if unmanaged != nil && isRNIC(device) { // iWARP needs rdma_cm
			if errors.Is(unmanaged, reason.ErrNoLibrary) {
				why = reason.ErrNoLibrary
			}
			_, problem := reason.Explain(unmanaged)
			problems = append(problems, problem)
			continue
		}
		for _, port := range portsOf(device) {
			found, err := port.ports(addresses, unmanaged)
			if err != nil {
				problems = append(problems, err.Error())
			}
			ports = append(ports, found...)
		}
	}
	if len(ports) == 0 {
		return nil, why.With(strings.Join(problems, "; "))
	}
	return ports, nil
}

// checkManager says why rdma_cm cannot be used at all.
func checkManager() error {
	err := checkManagerModule()
	if err == nil {
		err = checkNode(managerNode)
	}
	if err != nil {
		return reason.ErrNoDevice.Because(err)
	}
	return loadCM()
}

func (provider) Devices() []rdma.Device {
	names, _ := listDevices()
	var devices []rdma.Device
	for _, name := range names {
		for _, port := range portsOf(name) {
			devices = append(devices, rdma.Device{Name: name, Port: port.index(), IWARP: isRNIC(name)})
		}
	}
	return devices
}

func listDevices() ([]string, error) {
	devices := namesIn(deviceClass)
	if len(devices) == 0 {
		return nil, reason.ErrNoDevice.With(deviceClass + " lists none")
	}
	return devices, nil
}

func checkProvider(device string, driven []string) error {
	if !slices.Contains(driven, device) {
		return &lack{"libibverbs has no provider library for " + device, "install it (Debian: apt-get install ibverbs-providers)"}
	}
	return nil
}
