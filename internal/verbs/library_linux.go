package verbs

/*
#cgo LDFLAGS: -ldl
#include <stdlib.h>
#include "library.h"
*/
import "C"

import (
	"fmt"
	"sync"
	"unsafe"

	"github.com/l5net/l5/internal/link"
)

// load must succeed before any function of the libraries is called. They are
// never unloaded.
var load = sync.OnceValue(func() error { return loadFrom("libibverbs.so.1", "librdmacm.so.1") })

func loadFrom(verbsFile, cmFile string) error {
	verbs, cm := C.CString(verbsFile), C.CString(cmFile)
	defer C.free(unsafe.Pointer(verbs))
	defer C.free(unsafe.Pointer(cm))

	var why [512]C.char
	missing := func(file string) error {
		return link.ErrNoLibrary.With(fmt.Sprintf("cannot load %s, which is part of rdma-core: %s", file, C.GoString(&why[0])))
	}
	if C.l5_load_verbs(verbs, &why[0], C.size_t(len(why))) != 0 {
		return missing(verbsFile)
	}
	if C.l5_load_cm(cm, &why[0], C.size_t(len(why))) != 0 {
		return missing(cmFile)
	}
	return nil
}

// drivenDevices names the devices for which libibverbs has a provider library.
func drivenDevices() ([]string, error) {
	if err := load(); err != nil {
		return nil, err
	}
	var n C.int
	list, err := C.l5_ibv_get_device_list(&n)
	if list == nil {
		return nil, link.ErrNoDevice.Because(failed("ibv_get_device_list", err))
	}
	defer C.l5_ibv_free_device_list(list)

	var names []string
	for _, device := range unsafe.Slice(list, n) {
		names = append(names, C.GoString(&device.name[0]))
	}
	return names, nil
}
