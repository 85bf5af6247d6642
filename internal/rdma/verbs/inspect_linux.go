//go:build rdmadevice

package verbs

// #include "library.h"
import "C"

import "golang.org/x/sys/unix"

// settings are a queue pair's, as its driver has them. They are for the device
// tests, whose files cannot use cgo.
type settings struct{ retries, ackTimeout, notReadyRetries, notReadyDelay, tos uint8 }

func (q *queue) inspect() (settings, error) {
	const mask = C.L5_IBV_QP_AV | C.L5_IBV_QP_TIMEOUT | C.L5_IBV_QP_RETRY_CNT | C.L5_IBV_QP_RNR_RETRY | C.L5_IBV_QP_MIN_RNR_TIMER
	a, initial := new(C.struct_l5_ibv_qp_attr), new(C.struct_l5_ibv_qp_init_attr)
	if errno := C.l5_ibv_query_qp(q.qp, a, mask, initial); errno != 0 {
		return settings{}, failed("ibv_query_qp", unix.Errno(errno))
	}
	return settings{uint8(a.retry_cnt), uint8(a.timeout), uint8(a.rnr_retry), uint8(a.min_rnr_timer), uint8(a.ah_attr.traffic_class)}, nil
}
