package verbs

// #include "library.h"
import "C"

import (
	"sync"
	"unsafe"

	"github.com/l5net/l5/internal/reason"
)

// listing makes the calls of l5_list_devices one at a time.
var listing sync.Mutex

// eachDevice lends f each device. One that f opens stays valid until it is closed.
func eachDevice(f func(*C.struct_l5_ibv_device)) error {
	err := loadVerbs()
	if err != nil {
		return err
	}
	var n C.int
	listing.Lock()
	list, err := C.l5_list_devices(&n)
	listing.Unlock()
	if list == nil {
		return reason.ErrNoDevice.Because(failed("ibv_get_device_list", err))
	}
	defer C.l5_ibv_free_device_list(list)
	for _, device := range unsafe.Slice(list, n) {
		f(device)
	}
	return nil
}

// drivenDevices names the devices for which libibverbs has a provider library.
func drivenDevices() ([]string, error) {
	var names []string
	err := eachDevice(func(device *C.struct_l5_ibv_device) { names = append(names, C.GoString(&device.name[0])) })
	return names, err
}
