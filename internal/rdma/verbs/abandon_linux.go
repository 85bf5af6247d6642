package verbs

// #include "library.h"
import "C"

import "sync"

// connects are those of a manager, on iWARP, that have had no answer yet. The
// kernel destroys neither such an id nor its queue pair before the answer or a
// timeout, which on siw is 10 s, so that is left to goroutines.
type connects struct {
	open sync.Map // a set of *C.struct_l5_rdma_cm_id

	// Destroying an id waits until its event is acknowledged, and the event's
	// reader calls end before that. So end must not need this lock.
	order   sync.Mutex
	running int      // goroutines that destroy
	waiting []func() // to run in order after them
}

func (c *connects) begin(raw *C.struct_l5_rdma_cm_id) { c.open.Store(raw, true) }

// end reports whether raw's connect was open.
func (c *connects) end(raw *C.struct_l5_rdma_cm_id) bool {
	_, open := c.open.LoadAndDelete(raw)
	return open
}

func (c *connects) isOpen(raw *C.struct_l5_rdma_cm_id) bool {
	_, open := c.open.Load(raw)
	return open
}

// destroy runs f, in the background if it is for an open connect.
func (c *connects) destroy(open bool, f func()) {
	if !open {
		f()
		return
	}
	c.order.Lock()
	defer c.order.Unlock()
	c.running++
	go func() {
		f()
		c.order.Lock()
		defer c.order.Unlock()
		if c.running--; c.running == 0 {
			for _, f := range c.waiting {
				f()
			}
			c.waiting = nil
		}
	}()
}

// afterAll runs f once nothing is being destroyed in the background, which is
// usually at once. f must call neither afterAll nor destroy.
func (c *connects) afterAll(f func()) {
	c.order.Lock()
	defer c.order.Unlock()
	if c.running > 0 {
		c.waiting = append(c.waiting, f)
		return
	}
	f()
}
