package rdmaconn

import (
	"sync"
	"sync/atomic"

	"github.com/l5net/l5/internal/rdma"
)

// A buffer is a place in registered memory. A private queue needs no key.
type buffer struct{ offset, key uint32 }

func (b buffer) at(offset uint32) buffer { return buffer{b.offset + offset, b.key} }

func (b buffer) work(id uint64, length uint32) rdma.Work {
	return rdma.Work{ID: id, Offset: b.offset, Key: b.key, Length: length}
}

// A pool is buffers of one size that are not in use.
type pool struct {
	spare atomic.Int32 // len(free), to read without the lock

	mu   sync.Mutex
	free []buffer
}

func (p *pool) put(all ...buffer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.free = append(p.free, all...)
	p.spare.Store(int32(len(p.free)))
}

// take returns a buffer, if that leaves at least keep.
func (p *pool) take(keep int32) (b buffer, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	n := len(p.free) - 1
	if n < int(keep) {
		return b, false
	}
	b, p.free = p.free[n], p.free[:n]
	p.spare.Store(int32(n))
	return b, true
}
