package verbs

// #include "library.h"
import "C"

import "sync"

// attempts are a manager's iWARP connects that have had no answer yet. The
// kernel destroys neither such an id nor its queue pair before the answer or a
// timeout, which on siw is 10 s, so that is left to goroutines.
type attempts struct {
	mu      sync.Mutex
	open    map[*C.struct_l5_rdma_cm_id]bool
	running int      // goroutines that destroy
	waiting []func() // to run in order after them
}

func (a *attempts) begin(raw *C.struct_l5_rdma_cm_id) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.open == nil {
		a.open = map[*C.struct_l5_rdma_cm_id]bool{}
	}
	a.open[raw] = true
}

// end reports whether raw's attempt was open.
func (a *attempts) end(raw *C.struct_l5_rdma_cm_id) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	open := a.open[raw]
	delete(a.open, raw)
	return open
}

func (a *attempts) isOpen(raw *C.struct_l5_rdma_cm_id) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.open[raw]
}

// destroy runs f, in the background if it is for an open attempt.
func (a *attempts) destroy(open bool, f func()) {
	if !open {
		f()
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.running++
	go func() {
		f()
		a.mu.Lock()
		defer a.mu.Unlock()
		if a.running--; a.running == 0 {
			for _, f := range a.waiting {
				f()
			}
			a.waiting = nil
		}
	}()
}

// afterAll runs f once nothing is being destroyed in the background, which is
// usually at once. f must not call a's methods.
func (a *attempts) afterAll(f func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.running > 0 {
		a.waiting = append(a.waiting, f)
		return
	}
	f()
}
