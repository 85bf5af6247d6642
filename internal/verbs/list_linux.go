package verbs

// #include "library.h"
import "C"

import (
	"runtime"
	"sync"
	"unsafe"

	"github.com/l5net/l5/internal/link"
)

// Until April 2024, librdmacm sorted devices by the difference of their
// addresses, cut to an int. With devices in two threads' malloc arenas it can
// lose one that works, and deadlock once it has none. libibverbs allocates a
// device when it first lists it, so one thread does all our listing.
var listingThread = sync.OnceValue(func() chan<- func() {
	calls := make(chan func())
	go func() {
		runtime.LockOSThread()
		for call := range calls {
			call()
		}
	}()
	return calls
})

// eachDevice lends f each device. One that f opens stays valid until it is closed.
func eachDevice(f func(*C.struct_l5_ibv_device)) error {
	err := loadVerbs()
	if err != nil {
		return err
	}
	var n C.int
	var list **C.struct_l5_ibv_device
	listed := make(chan struct{})
	listingThread() <- func() {
		list, err = C.l5_ibv_get_device_list(&n)
		close(listed)
	}
	<-listed
	if list == nil {
		return link.ErrNoDevice.Because(failed("ibv_get_device_list", err))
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
