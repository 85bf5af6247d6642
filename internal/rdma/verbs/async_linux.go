package verbs

// #include "library.h"
import "C"

import (
	"encoding/binary"
	"errors"
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/rdma"
)

// All domains on a device share its context, and so one descriptor of
// asynchronous events. Whichever reads an event hands it to those it concerns.
var (
	asyncMu      sync.Mutex // guards asyncSources and each source
	asyncAcked   = sync.NewCond(&asyncMu)
	asyncSources []*asyncSource
)

// An asyncSource is one domain's share of its device's events.
type asyncSource struct {
	context *C.struct_l5_ibv_context
	epoll   int                  // watches the context's descriptor, bell and uevents
	bell    int                  // an eventfd, rung for each event handed over
	uevents int                  // -1 if there are none
	tags    map[uintptr]rdma.Tag // by the address of a queue pair, completion queue or shared receive queue
	pending []rdma.AsyncEvent
	unacked rdma.Tag
	removed bool // the device is gone, and that has been reported
}

func openAsync(context *C.struct_l5_ibv_context) (*asyncSource, error) {
	s := &asyncSource{context: context, epoll: -1, bell: -1, uevents: openUevents(), tags: map[uintptr]rdma.Tag{}}
	if err := s.openDescriptors(); err != nil {
		s.close()
		return nil, err
	}
	if isRemoved(context) { // before the socket could hear of it
		s.close()
		return nil, errRemoved
	}
	asyncMu.Lock()
	defer asyncMu.Unlock()
	// What waits already is not for s: a port that failed may be up again.
	s.collect()
	asyncSources = append(asyncSources, s)
	return s, nil
}

func (s *asyncSource) openDescriptors() (err error) {
	shared := int(s.context.async_fd)
	if err := prepareFD(shared); err != nil {
		return err
	}
	if s.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return failed("epoll_create1", err)
	}
	if s.bell, err = unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK); err != nil {
		return failed("eventfd", err)
	}
	for _, fd := range []int{shared, s.bell, s.uevents} {
		if fd < 0 {
			continue
		}
		if err := unix.EpollCtl(s.epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN}); err != nil {
			return failed("epoll_ctl", err)
		}
	}
	return prepareFD(s.epoll)
}

func (s *asyncSource) FD() int { return s.epoll }

func (s *asyncSource) Next() (rdma.AsyncEvent, bool) {
	asyncMu.Lock()
	defer asyncMu.Unlock()
	s.collect()
	if len(s.pending) == 0 {
		var count [8]byte
		_, _ = unix.Read(s.bell, count[:])
		return rdma.AsyncEvent{}, false
	}
	e := s.pending[0]
	s.pending = s.pending[1:]
	s.unacked = e.Tag
	return e, true
}

func (s *asyncSource) Ack() {
	asyncMu.Lock()
	defer asyncMu.Unlock()
	s.unacked = untagged
	asyncAcked.Broadcast()
}

// collect empties the shared descriptor. It acknowledges each event to the
// library at once, so that no domain waits for another's reader.
func (s *asyncSource) collect() {
	if drainUevents(s.uevents) && !s.removed && isRemoved(s.context) {
		s.abandon(errRemoved)
	}
	for !s.removed {
		var raw C.struct_l5_ibv_async_event
		if r, err := C.l5_ibv_get_async_event(s.context, &raw); r != 0 {
			if !errors.Is(err, unix.EAGAIN) {
				s.abandon(failed("ibv_get_async_event", err))
			}
			return
		}
		for _, other := range asyncSources {
			if other.context == s.context {
				other.consider(&raw)
			}
		}
		C.l5_ibv_ack_async_event(&raw)
	}
}

// abandon stops watching a removed device, whose descriptor is always ready.
func (s *asyncSource) abandon(err error) {
	s.removed = true
	_ = unix.EpollCtl(s.epoll, unix.EPOLL_CTL_DEL, int(s.context.async_fd), nil)
	s.deliver(rdma.AsyncEvent{Err: err})
}

// consider delivers the event if it is a failure that concerns s.
func (s *asyncSource) consider(raw *C.struct_l5_ibv_async_event) {
	var e rdma.AsyncEvent
	switch raw.event_type {
	case C.L5_IBV_EVENT_CQ_ERR, C.L5_IBV_EVENT_SRQ_ERR,
		C.L5_IBV_EVENT_QP_FATAL, C.L5_IBV_EVENT_QP_REQ_ERR, C.L5_IBV_EVENT_QP_ACCESS_ERR:
		if e.Tag = s.tags[uintptr(raw.element)]; e.Tag == untagged {
			return
		}
	case C.L5_IBV_EVENT_PORT_ERR:
		e.Port = uint8(*(*C.int)(unsafe.Pointer(&raw.element)))
	case C.L5_IBV_EVENT_DEVICE_FATAL:
	default:
		return
	}
	e.Err = errors.New("the RDMA device reported: " + C.GoString(C.l5_ibv_event_type_str(raw.event_type)))
	s.deliver(e)
}

func (s *asyncSource) deliver(e rdma.AsyncEvent) {
	s.pending = append(s.pending, e)
	_, _ = unix.Write(s.bell, binary.NativeEndian.AppendUint64(nil, 1))
}

// watch has the objects' failures reported under tag. An object may be nil.
func (s *asyncSource) watch(tag rdma.Tag, objects ...unsafe.Pointer) {
	asyncMu.Lock()
	defer asyncMu.Unlock()
	for _, object := range objects {
		if object != nil {
			s.tags[uintptr(object)] = tag
		}
	}
}

// forget undoes watch. It returns once no event with tag is out, and none can follow.
func (s *asyncSource) forget(tag rdma.Tag, objects ...unsafe.Pointer) {
	asyncMu.Lock()
	defer asyncMu.Unlock()
	for _, object := range objects {
		delete(s.tags, uintptr(object))
	}
	s.pending = slices.DeleteFunc(s.pending, func(e rdma.AsyncEvent) bool { return e.Tag == tag })
	for s.unacked == tag {
		asyncAcked.Wait()
	}
}

func (s *asyncSource) close() {
	asyncMu.Lock()
	defer asyncMu.Unlock()
	asyncSources = slices.DeleteFunc(asyncSources, func(other *asyncSource) bool { return other == s })
	for _, fd := range []int{s.epoll, s.bell, s.uevents} {
		if fd >= 0 {
			_ = unix.Close(fd)
		}
	}
}
