package verbs

// #include "library.h"
import "C"

import "sync"

// attempts are a manager's iWARP connects that have had no answer yet. The
// kernel does not destroy such an id before the answer or a timeout, which on
// siw is 10 s, so that is left to a goroutine.
type attempts struct {
	mu        sync.Mutex
	open      map[*C.struct_l5_rdma_cm_id]bool
	abandoned int    // destroys under way
	last      func() // to run after them
}

func (a *attempts) begin(raw *C.struct_l5_rdma_cm_id) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.open == nil {
		a.open = map[*C.struct_l5_rdma_cm_id]bool{}
	}
	a.open[raw] = true
}

func (a *attempts) end(raw *C.struct_l5_rdma_cm_id) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.open, raw)
}

// abandon destroys raw in the background, if its attempt is still open.
func (a *attempts) abandon(raw *C.struct_l5_rdma_cm_id) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.open[raw] {
		return false
	}
	delete(a.open, raw)
	a.abandoned++
	go func() {
		C.l5_rdma_destroy_id(raw)
		a.mu.Lock()
		defer a.mu.Unlock()
		if a.abandoned--; a.abandoned == 0 && a.last != nil {
			a.last()
		}
	}()
	return true
}

// afterAll runs f once every abandoned id is gone, which is usually at once.
func (a *attempts) afterAll(f func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.abandoned > 0 {
		a.last = f
		return
	}
	f()
}
