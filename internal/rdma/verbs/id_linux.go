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
	"fmt"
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
)

var errManaged = fmt.Errorf("Attach and Wire need an unmanaged id: %w", unix.EINVAL)

type id struct {
	manager       *manager
	raw           *C.struct_l5_rdma_cm_id
	queue         *queue            // from NewQueue on; valid while raw.qp is set
	peerReadDepth int               // a request's
	peerScratch   C.struct_l5_place // a request's
}

// check turns what a function of librdmacm returned into an error.
func check(verb string, result C.int, errno error) error {
	if result == 0 {
		return nil
	}
	return failed(verb, errno)
}

func (i *id) SetTag(tag rdma.Tag) {
	i.manager.mu.Lock()
	defer i.manager.mu.Unlock()
	i.raw.context = C.uintptr_t(tag)
}

func (i *id) Listen(a netip.AddrPort) (uint16, error) {
	// rdma_cm picks a TCP port without asking TCP, whose ports iWARP shares. An id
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
	r, err := C.l5_rdma_listen(i.raw, backlog)
	return check("rdma_listen", r, err)
}

func (i *id) bind(a netip.AddrPort) error {
	r, err := C.l5_rdma_bind_addr(i.raw, toSockaddr(a))
	return check("rdma_bind_addr", r, err)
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

func (i *id) SetTOS(tos uint8) error { return i.setOption(C.L5_RDMA_OPTION_ID_TOS, tos) }

func (i *id) setOption(name C.int, value uint8) error {
	r, err := C.l5_rdma_set_option(i.raw, C.L5_RDMA_OPTION_ID, name, unsafe.Pointer(&value), C.sizeof_uint8_t) //nolint:gocritic // in cgo's expansion
	return check("rdma_set_option", r, err)
}

func (i *id) ResolveAddress(source netip.Addr, target netip.AddrPort, timeout time.Duration) error {
	var from *C.struct_sockaddr
	if source.IsValid() {
		from = toSockaddr(netip.AddrPortFrom(source, 0))
	}
	r, err := C.l5_rdma_resolve_addr(i.raw, from, toSockaddr(target), milliseconds(timeout))
	return check("rdma_resolve_addr", r, err)
}

func (i *id) ResolveRoute(timeout time.Duration) error {
	if i.raw.verbs == nil {
		return failed("rdma_resolve_route", unix.ENODEV)
	}
	r, err := C.l5_rdma_resolve_route(i.raw, milliseconds(timeout))
	return check("rdma_resolve_route", r, err)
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

func (i *id) NewQueue(d rdma.Domain, c rdma.QueueConfig) (rdma.Queue, error) {
	if i.raw.qp != nil {
		return nil, failed("rdma_create_qp", unix.EINVAL)
	}
	q, err := newQueue(i, i.raw.verbs, d, c)
	if err != nil {
		return nil, err
	}
	q.handle.fence_source = i.peerScratch // a dialer learns it from the accept
	i.queue = q
	return q, nil
}

func (i *id) createPair(q *queue, attr *C.struct_l5_ibv_qp_init_attr) error {
	i.manager.mu.Lock()
	defer i.manager.mu.Unlock()
	if r, err := C.l5_rdma_create_qp(i.raw, q.domain.pd, attr); r != 0 {
		return failed("rdma_create_qp", err)
	}
	q.qp = i.raw.qp
	i.manager.queues[i.raw] = q
	return nil
}

// dropPair is rdma_destroy_qp in two steps, so that the manager's events are
// not held up while the device works.
func (i *id) dropPair(q *queue) {
	m := i.manager
	m.mu.Lock()
	i.raw.qp = nil
	delete(m.queues, i.raw)
	m.mu.Unlock()

	old := *q
	m.connects.destroy(m.connects.isOpen(i.raw), old.free)
}

func (*id) Attach(rdma.Port) error { return errManaged }
func (*id) Pair() rdma.Pair        { return rdma.Pair{} }
func (*id) Wire(rdma.Pair) error   { return errManaged }

// Connect blocks on siw until TCP has connected or failed.
func (i *id) Connect(data []byte) error {
	p, private, err := i.prepare(data, maxReadDepth)
	if err != nil {
		return failed("rdma_connect", err)
	}
	if isIWARP(i.raw.verbs) {
		i.manager.connects.begin(i.raw)
	}
	if r, err := C.l5_connect(i.raw, p, unsafe.Pointer(&private[0])); r != 0 {
		i.manager.connects.end(i.raw)
		return failed("rdma_connect", err)
	}
	return nil
}

func (i *id) Accept(data []byte) error {
	p, private, err := i.prepare(data, i.peerReadDepth)
	if err != nil {
		return failed("rdma_accept", err)
	}
	if r, err := C.l5_accept(i.raw, p, unsafe.Pointer(&private[0])); r != 0 {
		return failed("rdma_accept", err)
	}
	if i.queue.shared {
		shortenNotReady(i.raw.qp, i.queue.delay)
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
		_ = i.setOption(C.L5_RDMA_OPTION_ID_ACK_TIMEOUT, ackTimeout)
	}
	private, readDepth = i.queue.domain.scratch.privateData(data), min(readDepth, i.queue.domain.readDepth)
	return C.struct_l5_rdma_conn_param{
		private_data_len:    C.uint8_t(len(private)),
		responder_resources: C.uint8_t(readDepth),
		initiator_depth:     C.uint8_t(readDepth),
		retry_count:         retryCount,
		rnr_retry_count:     notReadyRetries(i.queue.shared), // for the peer's sends
	}, private, nil
}

func (i *id) Reject(data []byte) error {
	if len(data) > rdma.MaxPrivateData {
		return failed("rdma_reject", unix.EINVAL)
	}
	// With a copy, cgo's check of pointers does not extend to whatever else the caller's object holds.
	var private [rdma.MaxPrivateData]byte
	copy(private[:], data)
	r, err := C.l5_rdma_reject(i.raw, unsafe.Pointer(&private), C.uint8_t(len(data))) //nolint:gocritic // in cgo's expansion
	return check("rdma_reject", r, err)
}

func (i *id) Disconnect() {
	if i.raw.verbs == nil {
		return
	}
	if i.raw.qp != nil {
		flush(i.raw.qp)
	}
	// On iWARP the error state has closed the connection already, and
	// rdma_disconnect would wait for the end of a connect that is under way.
	if !isIWARP(i.raw.verbs) {
		C.l5_rdma_disconnect(i.raw)
	}
}

func (i *id) Destroy() {
	i.SetTag(untagged) // an abandoned id can still get events
	raw, connects := i.raw, &i.manager.connects
	connects.destroy(connects.end(raw), func() { C.l5_rdma_destroy_id(raw) })
	i.raw = nil
}
