package verbs

/*
#include "exchange.h"

// A tag must not pass through Go as a pointer.
static struct l5_ibv_cq *l5_create_cq(struct l5_ibv_comp_channel *channel, int entries, uintptr_t tag) {
	return l5_ibv_create_cq(channel->context, entries, (void *)tag, channel, 0);
}
*/
import "C"

import (
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/rdma"
)

// inlineSizes are tried in turn when a device refuses the size asked for. No
// verb tells its limit.
var inlineSizes = [...]int{512, 256, 128, 96, 80, 64, 48, 32, 16, 0}

type queue struct {
	id     *id
	domain *domain
	tag    rdma.Tag
	memory []byte
	inline int
	mr     *C.struct_l5_ibv_mr
	cq     *C.struct_l5_ibv_cq
	qp     *C.struct_l5_ibv_qp
	handle C.struct_l5_queue
	broken error // why nothing more can be posted
}

func (i *id) NewQueue(d rdma.Domain, c rdma.QueueConfig) (rdma.Queue, error) {
	own, ok := d.(*domain)
	if !ok || own.context != i.raw.verbs || i.raw.qp != nil || c.Tag == untagged {
		return nil, failed("rdma_create_qp", unix.EINVAL)
	}
	q := &queue{id: i, domain: own, tag: c.Tag}
	if err := q.create(c); err != nil {
		q.release()
		return nil, err
	}
	i.readDepth, i.scratch = own.readDepth, &own.scratch
	own.async.watch(q)
	return q, nil
}

func (q *queue) create(c rdma.QueueConfig) (err error) {
	if q.memory, err = mapMemory(c.Memory); err != nil {
		return err
	}
	base := unsafe.Pointer(unsafe.SliceData(q.memory))
	if q.mr, err = C.l5_ibv_reg_mr(q.domain.pd, base, C.size_t(c.Memory), C.L5_IBV_ACCESS_LOCAL_WRITE); q.mr == nil {
		return failed("ibv_reg_mr", err)
	}
	if q.cq, err = C.l5_create_cq(q.domain.completions.channel, C.int(c.Sends+c.Receives), C.uintptr_t(c.Tag)); q.cq == nil {
		return failed("ibv_create_cq", err)
	}
	err = q.createPair(c, c.Inline)
	for _, inline := range inlineSizes {
		if err != nil && inline < c.Inline {
			err = q.createPair(c, inline)
		}
	}
	if err != nil {
		return err
	}
	q.handle = C.struct_l5_queue{
		qp:          C.uintptr_t(uintptr(unsafe.Pointer(q.qp))),
		cq:          C.uintptr_t(uintptr(unsafe.Pointer(q.cq))),
		base:        C.uintptr_t(uintptr(base)),
		size:        C.size_t(c.Memory),
		lkey:        q.mr.lkey,
		inline_size: C.uint32_t(q.inline),
		can_fence:   C.bool(isIWARP(q.domain.context)),

		fence_source: q.id.peerScratch, // a dialer learns it from the accept
		fence_sink:   q.domain.scratch.sink(),
	}
	return nil
}

func (q *queue) createPair(c rdma.QueueConfig, inline int) error {
	attr := C.struct_l5_ibv_qp_init_attr{
		send_cq: q.cq,
		recv_cq: q.cq,
		qp_type: C.L5_IBV_QPT_RC,
		cap: C.struct_l5_ibv_qp_cap{
			max_send_wr:     C.uint32_t(c.Sends),
			max_recv_wr:     C.uint32_t(c.Receives),
			max_send_sge:    1,
			max_recv_sge:    1,
			max_inline_data: C.uint32_t(inline),
		},
	}
	q.id.manager.mu.Lock()
	defer q.id.manager.mu.Unlock()
	if r, err := C.l5_rdma_create_qp(q.id.raw, q.domain.pd, &attr); r != 0 { //nolint:gocritic // in cgo's expansion
		return failed("rdma_create_qp", err)
	}
	q.qp = q.id.raw.qp
	q.id.manager.queues[q.id.raw] = q
	q.inline = min(inline, int(attr.cap.max_inline_data))
	return nil
}

func (q *queue) Memory() []byte { return q.memory }
func (q *queue) Inline() int    { return q.inline }

func (q *queue) Destroy() {
	q.domain.async.forget(q)
	q.release()
}

func (q *queue) release() {
	// This is rdma_destroy_qp in two steps, so that the manager's events are
	// not held up while the device works.
	m, raw := q.id.manager, q.id.raw
	m.mu.Lock()
	raw.qp = nil
	delete(m.queues, raw)
	m.mu.Unlock()

	old := *q
	*q = queue{}
	m.attempts.destroy(m.attempts.isOpen(raw), old.free)
}

func (q *queue) free() {
	if q.qp != nil {
		C.l5_ibv_destroy_qp(q.qp)
	}
	if q.cq != nil {
		C.l5_ibv_destroy_cq(q.cq)
	}
	if q.mr != nil {
		C.l5_ibv_dereg_mr(q.mr)
	}
	if q.memory != nil {
		_ = unix.Munmap(q.memory)
	}
}
