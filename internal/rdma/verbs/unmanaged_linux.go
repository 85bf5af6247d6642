package verbs

// #include "library.h"
import "C"

import (
	"fmt"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/rdma"
)

// An unmanaged is a manager without rdma_cm. It opens devices itself.
type unmanaged struct {
	silent   int      // an eventfd that nothing writes
	connects connects // never has one

	mu sync.Mutex // guards devices and their users

	// A device that comes back keeps its name, but not its address.
	devices map[*C.struct_l5_ibv_device]*openedDevice
}

func (provider) OpenUnmanaged() (rdma.Manager, error) {
	if _, err := listDevices(); err != nil {
		return nil, err
	}
	if err := loadVerbs(); err != nil {
		return nil, err
	}
	fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	if err != nil {
		return nil, failed("eventfd", err)
	}
	return &unmanaged{silent: fd, devices: map[*C.struct_l5_ibv_device]*openedDevice{}}, nil
}

func (m *unmanaged) FD() int                         { return m.silent }
func (*unmanaged) Next() (rdma.Event, bool)          { return rdma.Event{}, false }
func (*unmanaged) Ack()                              {}
func (m *unmanaged) NewID(rdma.Tag) (rdma.ID, error) { return &wiredID{manager: m}, nil }
func (m *unmanaged) Close()                          { _ = unix.Close(m.silent) }

// An openedDevice is a context, shared by a manager's ids and domains. It is
// closed with the last of them, since the device's removal may wait for that.
type openedDevice struct {
	manager *unmanaged
	context *C.struct_l5_ibv_context
	users   int
}

// open returns the named device, with one more user.
func (m *unmanaged) open(name string) (*openedDevice, error) {
	var opened *openedDevice
	err := fmt.Errorf("libibverbs has no device %s: %w", name, unix.ENODEV)
	if err := eachDevice(func(device *C.struct_l5_ibv_device) {
		if C.GoString(&device.name[0]) == name {
			opened, err = m.share(device)
		}
	}); err != nil {
		return nil, err
	}
	return opened, err
}

func (m *unmanaged) share(device *C.struct_l5_ibv_device) (*openedDevice, error) {
	if device.transport_type == C.L5_IBV_TRANSPORT_IWARP {
		return nil, fmt.Errorf("iWARP cannot be wired without rdma_cm: %w", unix.EOPNOTSUPP)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	d := m.devices[device]
	if d == nil {
		context, err := C.l5_ibv_open_device(device)
		if context == nil {
			return nil, failed("ibv_open_device", err)
		}
		d = &openedDevice{manager: m, context: context}
		m.devices[device] = d
	}
	d.users++
	return d, nil
}

func (d *openedDevice) retain() {
	d.manager.mu.Lock()
	defer d.manager.mu.Unlock()
	d.users++
}

func (d *openedDevice) release() {
	d.manager.mu.Lock()
	defer d.manager.mu.Unlock()
	if d.users--; d.users == 0 {
		delete(d.manager.devices, d.context.device)
		C.l5_ibv_close_device(d.context)
	}
}
