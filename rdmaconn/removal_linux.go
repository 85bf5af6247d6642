package rdmaconn

import (
	"fmt"

	"github.com/l5net/l5/internal/link"
)

// retire frees d and its queues, since the device has failed or is being
// removed. A removal waits for that, and the application may never close its
// dead connections. Ids can stay: the kernel takes those away itself.
func (s *stack) retire(d *domain, cause error) {
	stacks.Lock()
	if s.ids == 0 { // the stack is closing
		stacks.Unlock()
		return
	}
	tag := s.enter(&listening{}) // keeps the stack open
	stacks.Unlock()

	go func() { // the caller is one of the goroutines that closing d waits for
		defer s.leave(tag)
		s.mu.Lock()
		current := s.domains[d.device] == d
		if current {
			delete(s.domains, d.device)
		}
		s.mu.Unlock()
		if !current {
			return
		}
		for _, h := range s.handlers.Range {
			switch h := h.(type) {
			case *conn:
				h.evict(d.device, 0, cause)
			case *listening:
				if h.domain.Load() == d {
					h.dead.Store(true)
				}
			}
		}
		d.close()
	}()
}

// evict frees c's queue if it is on that port of device, or on any if port is
// 0. What had arrived stays readable.
func (c *conn) evict(device string, port uint8, cause error) {
	c.freeing.Lock()
	defer c.freeing.Unlock()
	c.mu.Lock()
	if c.queue == nil || c.device.Name != device || port != 0 && port != c.device.Port {
		c.mu.Unlock()
		return
	}
	c.fall(cause)
	c.mu.Unlock()
	c.catchUp(fully)

	c.mu.Lock()
	c.work(false)
	for r := &c.rx; r.count > 0; c.releaseFirst() {
		r.backlog.write(r.held[r.first].unread)
	}
	if !c.end.peerGone() {
		c.end.lost = fmt.Errorf("%w: %w", link.ErrLost, cause)
	}
	free := c.takeQueue()
	c.announce()
	c.mu.Unlock()
	free()
}
