package rdmaconn

import "github.com/l5net/l5/internal/rdma"

// Each event is acknowledged before its handler runs, since a handler may
// destroy what the event is about.

// A handler is what a tag stands for: an attempt, a listener or a completion queue.
type handler interface{ failed(err error) }

// A completionHandler is a *privateQueue or a *sharedQueue.
type completionHandler interface{ completed() }

func (m *manager) drainEvents() {
	for e, ok := m.Next(); ok; e, ok = m.Next() {
		var request *attempt
		if e.Kind == rdma.Requested {
			request = m.adoptRequest(e.Request)
		}
		h, _ := m.handlers.Load(e.Tag)
		m.Ack()
		switch h := h.(type) {
		case *attempt:
			h.handleEvent(e)
		case *listener:
			h.handleEvent(e, request)
		}
	}
}

func (m *manager) drainCompletions(channel rdma.Source[rdma.Tag]) {
	for tag, ok := channel.Next(); ok; tag, ok = channel.Next() {
		channel.Ack()
		h, _ := m.handlers.Load(tag)
		if queue, ok := h.(completionHandler); ok {
			queue.completed()
		}
	}
}

func (m *manager) drainAsync(d *domain, events rdma.Source[rdma.AsyncEvent]) {
	for e, ok := events.Next(); ok; e, ok = events.Next() {
		events.Ack()
		forgetPorts()
		switch h, known := m.handlers.Load(e.Tag); {
		case known:
			h.(handler).failed(e.Err)
		case e.Tag != 0: // it has been destroyed meanwhile
		case e.Port != 0:
			m.failPort(d, e.Port, e.Err)
		default:
			m.failDomain(d, e.Err)
		}
	}
}

func (m *manager) hungUp(tag uint32, clean bool) {
	h, _ := m.handlers.Load(rdma.Tag(tag))
	if a, ok := h.(*attempt); ok {
		a.stream.hungUp(clean)
	}
}
