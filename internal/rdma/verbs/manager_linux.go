package verbs

// #include "exchange.h"
import "C"

import (
	"fmt"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/rdma"
)

// untagged marks the package's own ids, whose events Next skips.
const untagged rdma.Tag = 0

var eventKinds = map[C.uint]rdma.EventKind{
	C.L5_RDMA_CM_EVENT_ADDR_RESOLVED:   rdma.AddressResolved,
	C.L5_RDMA_CM_EVENT_ROUTE_RESOLVED:  rdma.RouteResolved,
	C.L5_RDMA_CM_EVENT_CONNECT_REQUEST: rdma.Requested,
	C.L5_RDMA_CM_EVENT_ESTABLISHED:     rdma.Established,
	C.L5_RDMA_CM_EVENT_REJECTED:        rdma.Rejected,
	C.L5_RDMA_CM_EVENT_DISCONNECTED:    rdma.Disconnected,
	C.L5_RDMA_CM_EVENT_ADDR_ERROR:      rdma.Failed,
	C.L5_RDMA_CM_EVENT_ROUTE_ERROR:     rdma.Failed,
	C.L5_RDMA_CM_EVENT_CONNECT_ERROR:   rdma.Failed,
	C.L5_RDMA_CM_EVENT_UNREACHABLE:     rdma.Failed,
	C.L5_RDMA_CM_EVENT_DEVICE_REMOVAL:  rdma.Failed,
}

type manager struct {
	channel  *C.struct_l5_rdma_event_channel
	unacked  *C.struct_l5_rdma_cm_event
	connects connects

	// mu guards the context and qp members of the channel's ids.
	// rdma_get_cm_event changes the state of the queue pair that an event is
	// about, and nothing in the library keeps that from being freed meanwhile.
	mu sync.Mutex

	queues map[*C.struct_l5_rdma_cm_id]*queue // guarded by mu too
}

func (provider) Open() (rdma.Manager, error) {
	if _, err := listDevices(); err != nil {
		return nil, err
	}
	for _, load := range []func() error{loadVerbs, loadCM} {
		if err := load(); err != nil {
			return nil, err
		}
	}
	if _, err := drivenDevices(); err != nil { // before librdmacm lists them: see list_linux.c
		return nil, err
	}
	channel, err := C.l5_rdma_create_event_channel()
	if channel == nil {
		return nil, failed("rdma_create_event_channel", err)
	}
	m := &manager{channel: channel, queues: map[*C.struct_l5_rdma_cm_id]*queue{}}
	if err := prepareFD(m.FD()); err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

func (m *manager) FD() int { return int(m.channel.fd) }

func (m *manager) Next() (rdma.Event, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for {
		var raw *C.struct_l5_rdma_cm_event
		if C.l5_rdma_get_cm_event(m.channel, &raw) != 0 { //nolint:gocritic // in cgo's expansion
			return rdma.Event{}, false
		}
		m.unacked = raw
		if e := m.translate(raw); e.Kind != 0 && e.Tag != untagged {
			return e, true
		}
		orphan, requested := raw.id, raw.event == C.L5_RDMA_CM_EVENT_CONNECT_REQUEST
		if m.Ack(); requested { // its listener is being destroyed
			C.l5_rdma_destroy_id(orphan)
		}
	}
}

func (m *manager) translate(raw *C.struct_l5_rdma_cm_event) rdma.Event {
	e := rdma.Event{Kind: eventKinds[raw.event], Tag: rdma.Tag(raw.id.context)}
	if raw.conn.private_data != nil {
		e.Data = C.GoBytes(raw.conn.private_data, C.int(raw.conn.private_data_len))
	}
	var place C.struct_l5_place
	if raw.id.verbs != nil && isIWARP(raw.id.verbs) {
		e.Data, place = cutPlace(e.Data)
	}
	if e.Kind == rdma.Established || e.Kind == rdma.Rejected || e.Kind == rdma.Failed {
		m.connects.end(raw.id)
	}
	switch e.Kind {
	case rdma.Established:
		q := m.queues[raw.id]
		if q != nil && place.address != 0 {
			q.handle.fence_source = place
		}
		if q != nil && q.shared {
			shortenNotReady(q.qp, q.delay) // a dialer's first chance
		}
	case rdma.Requested:
		depth := min(raw.conn.initiator_depth, raw.conn.responder_resources)
		e.Request = &id{manager: m, raw: raw.id, peerReadDepth: int(depth), peerScratch: place}
	case rdma.Rejected, rdma.Failed:
		e.Err = eventError(raw)
	}
	return e
}

// A status is a negative errno, or else a code of the transport's.
func eventError(raw *C.struct_l5_rdma_cm_event) error {
	name := C.GoString(C.l5_rdma_event_str(raw.event))
	if raw.status < 0 {
		return fmt.Errorf("%s: %w", name, unix.Errno(-raw.status))
	}
	return fmt.Errorf("%s: status %d", name, raw.status)
}

func (m *manager) Ack() {
	if m.unacked != nil {
		C.l5_rdma_ack_cm_event(m.unacked)
		m.unacked = nil
	}
}

func (m *manager) NewID(tag rdma.Tag) (rdma.ID, error) {
	i, err := m.newID(tag)
	if err != nil {
		return nil, err
	}
	return i, nil
}

func (m *manager) newID(tag rdma.Tag) (*id, error) {
	var raw *C.struct_l5_rdma_cm_id
	if r, err := C.l5_rdma_create_id(m.channel, &raw, nil, C.L5_RDMA_PS_TCP); r != 0 { //nolint:gocritic // in cgo's expansion
		return nil, failed("rdma_create_id", err)
	}
	i := &id{manager: m, raw: raw}
	i.SetTag(tag)
	return i, nil
}

func (m *manager) Close() {
	m.connects.afterAll(func() { C.l5_rdma_destroy_event_channel(m.channel) })
}
