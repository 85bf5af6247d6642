package rdmaconn

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/rdma"
	"github.com/l5net/l5/internal/rdma/sizing"
)

// A sharedQueue is what many streams on one device share: a completion queue, a
// pool of send buffers and, where the device has one, a shared receive queue. It
// lives while it has members.
type sharedQueue struct {
	domain *domain
	tag    rdma.Tag
	size   sizing.Shared
	group  rdma.Group
	mem    []byte

	sends, blocks pool
	reserved      uint32      // blocks in use; guarded by domain.mu
	draining      atomic.Bool // it takes no new member

	mu         sync.Mutex // guards registered, and the calls of group.Register
	registered uint32     // bytes, from the start of mem

	poller
}

// reserveBlock finds or opens a shared queue with room for one more member, and
// returns that member's own memory.
func (d *domain) reserveBlock(iwarp bool) (q *sharedQueue, block buffer, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if i := slices.IndexFunc(d.shared, (*sharedQueue).hasRoom); i >= 0 {
		q = d.shared[i]
		err = q.ensureBlock()
	} else if q, err = d.openShared(iwarp); err == nil {
		d.shared = append(d.shared, q)
	}
	if err != nil {
		return nil, block, err
	}
	q.reserved++
	block, _ = q.blocks.take(0)
	return q, block, nil
}

func (q *sharedQueue) hasRoom() bool { return q.reserved < q.size.Members && !q.draining.Load() }

func (q *sharedQueue) ensureBlock() error {
	if q.blocks.spare.Load() > 0 {
		return nil
	}
	blocks, err := q.register(sizing.BlocksPerStep, q.size.Shape.Block())
	q.blocks.put(blocks...)
	return err
}

// openShared takes polling under d.mu, which is safe while there is no member.
func (d *domain) openShared(iwarp bool) (*sharedQueue, error) {
	q := &sharedQueue{domain: d, size: sizing.SharedFor(budget.Locked.Left(), d.SharedReceives(), iwarp)}
	if err := budget.Locked.Take(q.size.Overhead()); err != nil {
		return nil, err
	}
	if err := q.open(); err != nil {
		q.close()
		return nil, err
	}
	return q, nil
}

func (q *sharedQueue) open() error {
	q.polling.Lock() // its first event can come at once
	defer q.polling.Unlock()
	q.members, q.tag = map[uint32]*stream{}, q.domain.manager.newTag(q)

	size := q.size
	memory := sizing.Pages(size.Sends*sizing.PoolBufferSize) + sizing.Pages(size.Receives*sizing.PoolBufferSize) +
		size.Receives/replaceStep*sizing.Pages(replaceStep*sizing.PoolBufferSize) +
		size.Members/sizing.BlocksPerStep*sizing.Pages(sizing.BlocksPerStep*size.Shape.Block())
	group, err := q.domain.NewGroup(rdma.GroupConfig{
		Tag: q.tag, Completions: int(size.Completions()), Receives: 2 * int(size.Receives), Memory: int(memory),
	})
	if err != nil {
		return err
	}
	q.group, q.mem = group, group.Memory()
	sends, err := q.register(size.Sends, sizing.PoolBufferSize)
	if q.sends.put(sends...); err == nil && size.Receives > 0 {
		err = q.addReceives(size.Receives)
	}
	for arm := true; err == nil && (arm || len(q.unposted) > 0); arm = false {
		_, err = q.exchange(arm, true)
	}
	if err != nil {
		return err
	}
	return q.ensureBlock()
}

// newTag returns count new buffers.
func (q *sharedQueue) register(count, size uint32) ([]buffer, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	length := sizing.Pages(count * size)
	if err := budget.Locked.Take(int64(length)); err != nil {
		return nil, err
	}
	key, err := q.group.Register(q.registered, length)
	if err != nil {
		budget.Locked.Add(-int64(length))
		return nil, err
	}
	buffers := make([]buffer, count)
	for i := range count {
		buffers[i] = buffer{q.registered + i*size, key}
	}
	q.registered += length
	return buffers, nil
}

// releaseBlock undoes reserveBlock, once the member's queue pair is gone.
func (q *sharedQueue) releaseBlock(block buffer) {
	d := q.domain
	d.mu.Lock()
	q.blocks.put(block)
	q.reserved--
	last := q.reserved == 0
	if last {
		d.shared = slices.DeleteFunc(d.shared, func(other *sharedQueue) bool { return other == q })
	}
	d.mu.Unlock()
	if last {
		q.close()
	}
}

func (q *sharedQueue) close() {
	q.polling.Lock()
	q.stopped = true
	q.polling.Unlock()
	if q.group != nil {
		q.group.Destroy()
	}
	budget.Locked.Add(-int64(q.registered) - q.size.Overhead())
	q.domain.manager.handlers.Delete(q.tag)
}

// A pool is buffers of one size that are not in use.
type pool struct {
	spare atomic.Int32 // len(free), to read without the lock

	mu   sync.Mutex // guards free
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
