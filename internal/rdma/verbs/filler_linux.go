package verbs

// #include "library.h"
import "C"

import "sync"

// siw's library takes a queue whose mapping the kernel has put at offset 576 KiB
// for a failure. That offset stays the first free one, so every later queue then
// fails too. A filler is an unused completion queue that lies across it.
const (
	siwVendor     = 0x626d74
	fillerEntries = 1 << 15 // 1 MiB
)

type filler struct {
	cq    *C.struct_l5_ibv_cq // nil if it could not be made
	users int
}

var fillers = struct {
	sync.Mutex
	of map[*C.struct_l5_ibv_context]filler
}{of: map[*C.struct_l5_ibv_context]filler{}}

func addFiller(context *C.struct_l5_ibv_context) {
	fillers.Lock()
	defer fillers.Unlock()
	f := fillers.of[context]
	if f.users++; f.users == 1 {
		f.cq = C.l5_ibv_create_cq(context, fillerEntries, nil, nil, 0)
	}
	fillers.of[context] = f
}

func dropFiller(context *C.struct_l5_ibv_context) {
	fillers.Lock()
	defer fillers.Unlock()
	f := fillers.of[context]
	if f.users--; f.users > 0 {
		fillers.of[context] = f
		return
	}
	delete(fillers.of, context)
	if f.cq != nil {
		C.l5_ibv_destroy_cq(f.cq)
	}
}
