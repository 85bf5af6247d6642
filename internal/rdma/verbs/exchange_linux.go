package verbs

/*
#cgo noescape l5_exchange
#cgo nocallback l5_exchange
#include "exchange.h"
*/
import "C"

import (
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/rdma"
)

var exchangeVerbs = [...]string{
	C.L5_POST_RECV:     "ibv_post_recv",
	C.L5_POST_SRQ_RECV: "ibv_post_srq_recv",
	C.L5_POST_SEND:     "ibv_post_send",
	C.L5_REQ_NOTIFY_CQ: "ibv_req_notify_cq",
	C.L5_POLL_CQ:       "ibv_poll_cq",
}

// An exchanger is the data path of a queue or a group.
type exchanger struct {
	handle C.struct_l5_queue
	broken error // why nothing more can be posted
}

func (x *exchanger) Exchange(b rdma.Batch, done []rdma.Completion) (int, error) {
	if x.handle.base == 0 {
		return 0, failed("ibv_poll_cq", unix.EBADF)
	}
	if x.broken != nil {
		b.Receives, b.Sends = nil, nil
	}
	o := C.l5_exchange(&x.handle,
		(*C.struct_l5_work)(unsafe.Pointer(unsafe.SliceData(b.Receives))), C.size_t(len(b.Receives)),
		(*C.struct_l5_work)(unsafe.Pointer(unsafe.SliceData(b.Sends))), C.size_t(len(b.Sends)),
		C.bool(b.Arm),
		(*C.struct_l5_completion)(unsafe.Pointer(unsafe.SliceData(done))), C.int(min(len(done), rdma.MaxBatch)))
	if o.error != 0 && x.broken == nil {
		x.broken = failed(exchangeVerbs[o.verb], unix.Errno(o.error))
	}
	return int(o.polled), x.broken
}

// C reads and writes package rdma's types in place. Each line compiles only
// while its two sides are equal.
var (
	_ [C.L5_MAX_BATCH]byte = [rdma.MaxBatch]byte{}
	_ [C.L5_SIGNALLED]byte = [rdma.SendSignalled]byte{}
	_ [C.L5_INLINE]byte    = [rdma.SendInline]byte{}
	_ [C.L5_FENCE]byte     = [rdma.SendFence]byte{}

	_ [C.sizeof_struct_l5_work]byte                    = [unsafe.Sizeof(rdma.Work{})]byte{}
	_ [unsafe.Offsetof(C.struct_l5_work{}.offset)]byte = [unsafe.Offsetof(rdma.Work{}.Offset)]byte{}
	_ [unsafe.Offsetof(C.struct_l5_work{}.length)]byte = [unsafe.Offsetof(rdma.Work{}.Length)]byte{}
	_ [unsafe.Offsetof(C.struct_l5_work{}.flags)]byte  = [unsafe.Offsetof(rdma.Work{}.Flags)]byte{}
	_ [unsafe.Offsetof(C.struct_l5_work{}.key)]byte    = [unsafe.Offsetof(rdma.Work{}.Key)]byte{}

	_ [C.sizeof_struct_l5_completion]byte                    = [unsafe.Sizeof(rdma.Completion{})]byte{}
	_ [unsafe.Offsetof(C.struct_l5_completion{}.length)]byte = [unsafe.Offsetof(rdma.Completion{}.Length)]byte{}
	_ [unsafe.Offsetof(C.struct_l5_completion{}.status)]byte = [unsafe.Offsetof(rdma.Completion{}.Status)]byte{}
	_ [unsafe.Offsetof(C.struct_l5_completion{}.queue)]byte  = [unsafe.Offsetof(rdma.Completion{}.Queue)]byte{}
)
