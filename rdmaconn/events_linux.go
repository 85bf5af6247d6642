package rdmaconn

import "github.com/l5net/l5/internal/rdma"

// Each event is acknowledged before its handler runs, since a handler may
// destroy what the event is about.

func (s *stack) conn(tag rdma.Tag) *conn {
	h, _ := s.handlers.Load(tag)
	c, _ := h.(*conn)
	return c
}

func (s *stack) drainEvents() {
	for {
		e, ok := s.manager.Next()
		if !ok {
			return
		}
		// A listener cannot be destroyed before the Ack, so the stack lives.
		var c *conn
		if e.Kind == rdma.Requested {
			c = &conn{stack: s, id: e.Request, stage: rdma.Requested}
			c.mu.Lock() // a device's failure finds c as soon as it is entered
			stacks.Lock()
			c.tag = s.enter(c)
			stacks.Unlock()
			c.id.SetTag(c.tag)
			c.mu.Unlock()
		}
		found, _ := s.handlers.Load(e.Tag)
		s.manager.Ack()
		if l, ok := found.(*listening); ok && c != nil {
			l.requested(c, e.Data)
		} else if h, ok := found.(handler); ok {
			h.happened(e)
		}
	}
}

func (s *stack) drainCompletions(channel rdma.Source[rdma.Tag]) {
	for {
		tag, ok := channel.Next()
		if !ok {
			return
		}
		channel.Ack()
		h, _ := s.handlers.Load(tag)
		if queue, ok := h.(interface{ completed() }); ok {
			queue.completed()
		}
	}
}

func (s *stack) drainAsync(d *domain, events rdma.Source[rdma.AsyncEvent]) {
	for {
		e, ok := events.Next()
		if !ok {
			return
		}
		events.Ack()
		forgetPorts()
		if e.Tag == 0 && e.Port == 0 {
			s.retire(d, e.Err)
			continue
		}
		for _, h := range s.handlers.Range {
			if c, ok := h.(*conn); ok {
				c.deviceFailed(d.device, e)
			}
		}
	}
}

// deviceFailed takes c down if e is about it.
func (c *conn) deviceFailed(device string, e rdma.AsyncEvent) {
	if e.Tag == 0 {
		c.evict(device, e.Port, e.Err)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if h := c.hub.Load(); h != nil && h.tag == e.Tag {
		h.worn.Store(true)
		c.rx.blind = true
	} else if e.Tag != c.tag {
		return
	}
	c.fall(e.Err)
	c.announce()
}

func (s *stack) hungUp(tag uint32, clean bool) {
	if c := s.conn(rdma.Tag(tag)); c != nil {
		c.hungUp(clean)
	}
}
