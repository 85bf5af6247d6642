package verbs

/*
#include "exchange.h"

// The private data is a parameter of its own because C may not be given Go
// memory that points to more.
static int l5_connect(struct l5_rdma_cm_id *id, struct l5_rdma_conn_param p, const void *data) {
	p.private_data = data;
	return l5_rdma_connect(id, &p);
}

static int l5_accept(struct l5_rdma_cm_id *id, struct l5_rdma_conn_param p, const void *data) {
	p.private_data = data;
	return l5_rdma_accept(id, &p);
}
*/
import "C"

import (
	"errors"
	"math"
	"net/netip"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/rdma"
)

const (
	backlog     = 1024
	listenTries = 16
	retryCount  = 6  // 7 means for ever on rxe
	ackTimeout  = 17 // 4.096 µs × 2^17, about half a second
)

type id struct {
	manager       *manager
	raw           *C.struct_l5_rdma_cm_id
	readDepth     int               // the device's, from NewQueue on
	peerReadDepth int               // a request's
	scratch       *scratch          // the domain's, from NewQueue on
	peerScratch   C.struct_l5_place // a request's
}

func (i *id) SetTag(tag rdma.Tag) {
	i.manager.mu.Lock()
	defer i.manager.mu.Unlock()
	i.raw.context = C.uintptr_t(tag)
}

func (i *id) Listen(a netip.AddrPort) (uint16, error) {
	// rdma_cm picks a port without asking TCP, whose ports iWARP shares. An id
	// binds only once, so each further try takes a new one.
	err := i.listen(a)
	for try := 1; try < listenTries && a.Port() == 0 && errors.Is(err, unix.EADDRINUSE); try++ {
		if err = i.renew(); err == nil {
			err = i.listen(a)
		}
	}
	if err != nil {
		return 0, err
	}
	return i.Local().Port(), nil
}

func (i *id) listen(a netip.AddrPort) error {
	if err := i.bind(a); err != nil {
		return err
	}
	if r, err := C.l5_rdma_listen(i.raw, backlog); r != 0 {
		return failed("rdma_listen", err)
	}
	return nil
}

func (i *id) bind(a netip.AddrPort) error {
	if r, err := C.l5_rdma_bind_addr(i.raw, toSockaddr(a)); r != 0 {
		return failed("rdma_bind_addr", err)
	}
	return nil
}

func (i *id) renew() error {
	fresh, err := i.manager.newID(rdma.Tag(i.raw.context))
	if err != nil {
		return err
	}
	i.Destroy()
	i.raw = fresh.raw
	return nil
}

func (i *id) ResolveAddress(target netip.AddrPort, timeout time.Duration) error {
	if r, err := C.l5_rdma_resolve_addr(i.raw, nil, toSockaddr(target), milliseconds(timeout)); r != 0 {
		return failed("rdma_resolve_addr", err)
	}
	return nil
}

func (i *id) ResolveRoute(timeout time.Duration) error {
	if i.raw.verbs == nil {
		return failed("rdma_resolve_route", unix.ENODEV)
	}
	if r, err := C.l5_rdma_resolve_route(i.raw, milliseconds(timeout)); r != 0 {
		return failed("rdma_resolve_route", err)
	}
	return nil
}

// The kernel refuses a timeout of 0.
func milliseconds(d time.Duration) C.int { return C.int(min(max(d.Milliseconds(), 1), math.MaxInt32)) }

func (i *id) Device() rdma.Device {
	if i.raw.verbs == nil {
		return rdma.Device{}
	}
	return rdma.Device{Name: C.GoString(&i.raw.verbs.device.name[0]), Port: uint8(i.raw.port_num), IWARP: isIWARP(i.raw.verbs)}
}

func isIWARP(context *C.struct_l5_ibv_context) bool {
	return context.device.transport_type == C.L5_IBV_TRANSPORT_IWARP
}

func (i *id) Local() netip.AddrPort  { return fromSockaddr(&i.raw.route.addr.src_storage) }
func (i *id) Remote() netip.AddrPort { return fromSockaddr(&i.raw.route.addr.dst_storage) }

// Connect blocks on siw until TCP has connected or failed.
func (i *id) Connect(data []byte) error {
	p, private, err := i.prepare(data, i.readDepth)
	if err != nil {
		return failed("rdma_connect", err)
	}
	if isIWARP(i.raw.verbs) {
		i.manager.attempts.begin(i.raw)
	}
	if r, err := C.l5_connect(i.raw, p, unsafe.Pointer(&private[0])); r != 0 {
		i.manager.attempts.end(i.raw)
		return failed("rdma_connect", err)
	}
	return nil
}

func (i *id) Accept(data []byte) error {
	p, private, err := i.prepare(data, min(i.readDepth, i.peerReadDepth))
	if err != nil {
		return failed("rdma_accept", err)
	}
	if r, err := C.l5_accept(i.raw, p, unsafe.Pointer(&private[0])); r != 0 {
		return failed("rdma_accept", err)
	}
	return nil
}

// prepare is what Connect and Accept have in common.
func (i *id) prepare(data []byte, readDepth int) (p C.struct_l5_rdma_conn_param, private []byte, err error) {
	if len(data) > rdma.MaxPrivateData || i.raw.qp == nil {
		return p, nil, unix.EINVAL
	}
	if !isIWARP(i.raw.verbs) {
		// Kernels before 5.1 refuse this, and keep the route's timeout.
		timeout := C.uint8_t(ackTimeout)
		C.l5_rdma_set_option(i.raw, C.L5_RDMA_OPTION_ID, C.L5_RDMA_OPTION_ID_ACK_TIMEOUT, unsafe.Pointer(&timeout), C.sizeof_uint8_t) //nolint:gocritic // in cgo's expansion
	}
	private = i.scratch.privateData(data)
	return C.struct_l5_rdma_conn_param{
		private_data_len:    C.uint8_t(len(private)),
		responder_resources: C.uint8_t(readDepth),
		initiator_depth:     C.uint8_t(readDepth),
		retry_count:         retryCount,
		rnr_retry_count:     0,
	}, private, nil
}

func (i *id) Reject(data []byte) error {
	if len(data) > rdma.MaxPrivateData {
		return failed("rdma_reject", unix.EINVAL)
	}
	if r, err := C.l5_rdma_reject(i.raw, pointerTo(data), C.uint8_t(len(data))); r != 0 {
		return failed("rdma_reject", err)
	}
	return nil
}

// pointerTo copies data, so that cgo's check of pointers does not extend to
// whatever else the caller's object holds.
func pointerTo(data []byte) unsafe.Pointer {
	var private [rdma.MaxPrivateData]byte
	copy(private[:], data)
	return unsafe.Pointer(&private)
}

func (i *id) Disconnect() {
	if i.raw.verbs == nil {
		return
	}
	if i.raw.qp != nil {
		attr := C.struct_l5_ibv_qp_attr{qp_state: C.L5_IBV_QPS_ERR}
		C.l5_ibv_modify_qp(i.raw.qp, &attr, C.L5_IBV_QP_STATE)
	}
	// On iWARP the error state has closed the connection already, and
	// rdma_disconnect would wait for the end of a connect that is under way.
	if !isIWARP(i.raw.verbs) {
		C.l5_rdma_disconnect(i.raw)
	}
}

func (i *id) Destroy() {
	i.SetTag(untagged) // an abandoned id can still get events
	raw, attempts := i.raw, &i.manager.attempts
	attempts.destroy(attempts.end(raw), func() { C.l5_rdma_destroy_id(raw) })
	i.raw = nil
}
