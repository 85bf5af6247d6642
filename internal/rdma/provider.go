package rdma

import "sync/atomic"

var substitute atomic.Pointer[Provider]

// Substitute makes p stand in for the host's provider until restore is called.
// It is for tests, and affects only connections and listeners made meanwhile.
func Substitute(p Provider) (restore func()) {
	old := substitute.Swap(&p)
	return func() { substitute.Store(old) }
}

// Or returns the substitute, or host if there is none.
func Or(host Provider) Provider {
	if p := substitute.Load(); p != nil {
		return *p
	}
	return host
}
