package verbs

// #include "library.h"
import "C"

import "sync"

// attempts are a manager's iWARP connects that have had no answer yet. The
// kernel destroys neither such an id nor its queue pair before the answer or a
// timeout, which on siw is 10 s, so that is left to goroutines.
type attempts struct {
	open sync.Map // a set of *C.struct_l5_rdma_cm_id

	// Destroying an id waits until its event is acknowledged, and the event's
	// reader calls end before that. So end must not need this lock.
	order   sync.Mutex
	running int      // goroutines that destroy
	waiting []func() // to run in order after them
}

func (a *attempts) begin(raw *C.struct_l5_rdma_cm_id) { a.open.Store(raw, true) }

// end reports whether raw's attempt was open.
func (a *attempts) end(raw *C.struct_l5_rdma_cm_id) bool {
	_, open := a.open.LoadAndDelete(raw)
	return open
}

func (a *attempts) isOpen(raw *C.struct_l5_rdma_cm_id) bool {
	_, open := a.open.Load(raw)
	return open
}

// destroy runs f, in the background if it is for an open attempt.
func (a *attempts) destroy(open bool, f func()) {
	if !open {
		f()
		return
	}
	a.order.Lock()
	defer a.order.Unlock()
	a.running++
	go func() {
		f()
		a.order.Lock()
		defer a.order.Unlock()
		if a.running--; a.running == 0 {
			for _, f := range a.waiting {
				f()
			}
			a.waiting = nil
		}
	}()
}

// afterAll runs f once nothing is being destroyed in the background, which is
// usually at once. f must call neither afterAll nor destroy.
func (a *attempts) afterAll(f func()) {
	a.order.Lock()
	defer a.order.Unlock()
	if a.running > 0 {
		a.waiting = append(a.waiting, f)
		return
	}
	f()
}
