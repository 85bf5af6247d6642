package link

import "strconv"

// Options are the settings that drivers take.
type Options struct {
	Devices []DeviceRule
	TOS     uint8
}

// A DeviceRule includes or excludes an RDMA device, or one of its ports.
type DeviceRule struct {
	Device  string
	Port    uint8 // 0 for all
	Exclude bool
}

// String returns the rule as a user writes it.
func (r DeviceRule) String() string {
	text := r.Device
	if r.Port != 0 {
		text += ":" + strconv.Itoa(int(r.Port))
	}
	if r.Exclude {
		text = "^" + text
	}
	return text
}

// A Checker is a Driver that can tell whether its Options' Devices make sense.
type Checker interface{ Check() error }
