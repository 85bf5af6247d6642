package verbs

// #include "library.h"
import "C"

import "golang.org/x/sys/unix"

// These hold for queue pairs with and without rdma_cm.
const (
	retryCount = 6  // 7 means for ever on rxe
	ackTimeout = 17 // 4.096 µs × 2^17, about half a second
	withoutEnd = 7  // as a count of receiver-not-ready retries
)

// notReadyRetries is how often a send that finds no receive is tried again.
// Credits keep a private queue supplied, so there it is a fault.
func notReadyRetries(receiverShares bool) C.uint8_t {
	if receiverShares {
		return withoutEnd
	}
	return 0
}

// notReadyDelay returns the code for the time between those retries, on a device
// where so many queue pairs share receives. It is a millisecond or more for each,
// up to 164 ms. With a fixed short time, retries from many connections saturate the
// link, or with a software driver the CPU that would refill the receives.
func notReadyDelay(sharers int32) uint8 {
	const shortest, longest = 16, 28 // two more is twice as long
	code := uint8(shortest)
	for micros := int32(2560); code < longest && micros/1000 < sharers; micros *= 2 {
		code += 2
	}
	return code
}

// shortenNotReady replaces rdma_cm's 655 ms between a peer's retries. The queue
// pair must be ready to send. If this fails, retries are only slower.
func shortenNotReady(qp *C.struct_l5_ibv_qp, delay uint8) {
	_ = modify(qp, &C.struct_l5_ibv_qp_attr{min_rnr_timer: C.uint8_t(delay)}, C.L5_IBV_QP_MIN_RNR_TIMER)
}

func flush(qp *C.struct_l5_ibv_qp) {
	_ = modify(qp, &C.struct_l5_ibv_qp_attr{qp_state: C.L5_IBV_QPS_ERR}, C.L5_IBV_QP_STATE)
}

func modify(qp *C.struct_l5_ibv_qp, attr *C.struct_l5_ibv_qp_attr, mask C.int) error {
	if errno := C.l5_ibv_modify_qp(qp, attr, mask); errno != 0 {
		return failed("ibv_modify_qp", unix.Errno(errno))
	}
	return nil
}
