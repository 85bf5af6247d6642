package verbs

/*
#cgo LDFLAGS: -ldl -lpthread
#include <stdlib.h>
#include "library.h"
*/
import "C"

import (
	"fmt"
	"sync"
	"unsafe"

	"github.com/l5net/l5/internal/reason"
)

// The libraries are never unloaded.
var (
	loadVerbs = sync.OnceValue(func() error { return loadFrom(verbsLibrary) })
	loadCM    = sync.OnceValue(func() error { return loadFrom(cmLibrary) })
)

// absent says why this build has no RDMA.
func absent() error { return nil }

// load must succeed before any function of librdmacm is called.
func load() error {
	if err := loadVerbs(); err != nil {
		return err
	}
	return loadCM()
}

func loadFrom(l library) error {
	file := C.CString(l.file)
	defer C.free(unsafe.Pointer(file))

	var why [512]C.char
	var status C.int
	if l == cmLibrary {
		status = C.l5_load_cm(file, &why[0], C.size_t(len(why)))
	} else {
		status = C.l5_load_verbs(file, &why[0], C.size_t(len(why)))
	}
	if status != 0 {
		return reason.ErrNoLibrary.Because(&lack{
			fmt.Sprintf("cannot load %s: %s", l.file, C.GoString(&why[0])),
			"install rdma-core (Debian: apt-get install " + l.debian + ")",
		})
	}
	return nil
}
