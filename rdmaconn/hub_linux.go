package rdmaconn

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/rdma"
	"github.com/l5net/l5/internal/rdma/sizing"
)

// A hub is what many links on one device share: a completion queue, a pool of
// send buffers and, where the device has them, receives. It lives while it has
// members.
//
// Locks are taken in the order polling, conn.mu, domain.mu, mu. A conn that has
// yet to enrol may take polling, since no poll can reach it.
type hub struct {
	stack  *stack
	domain *domain
	tag    rdma.Tag
	size   sizing.Shared
	group  rdma.Group
	mem    []byte

	sends, blocks pool
	admitted      uint32      // guarded by domain.mu
	worn          atomic.Bool // it takes no new member

	mu         sync.Mutex
	registered uint32 // bytes, from the start of mem

	poller
}

// happened implements handler.
func (*hub) happened(rdma.Event) {}

// admit finds a hub with room for one more link, and returns that link's block.
func (s *stack) admit(d *domain, iwarp bool) (*hub, buffer, error) {
	if err := budget.Locked.Take(sizing.MemberOverhead); err != nil {
		return nil, buffer{}, err
	}
	h, block, err := s.place(d, iwarp)
	if err != nil {
		if h != nil {
			h.close()
		}
		budget.Locked.Add(-sizing.MemberOverhead)
		return nil, block, err
	}
	return h, block, nil
}

// place is admit's part under the lock. With an error, it returns a hub to close.
func (s *stack) place(d *domain, iwarp bool) (h *hub, block buffer, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	i := slices.IndexFunc(d.hubs, func(h *hub) bool { return h.admitted < h.size.Members && !h.worn.Load() })
	if i >= 0 {
		h = d.hubs[i]
	} else if h, err = s.openHub(d, iwarp); err != nil {
		return h, block, err
	}
	if h.blocks.spare.Load() == 0 {
		blocks, err := h.register(sizing.BlocksPerStep, h.size.Shape.Block())
		if err != nil && i >= 0 {
			return nil, block, err
		} else if err != nil {
			return h, block, err
		}
		h.blocks.put(blocks...)
	}
	if i < 0 {
		d.hubs = append(d.hubs, h)
	}
	h.admitted++
	block, _ = h.blocks.take(0)
	return h, block, nil
}

func (s *stack) openHub(d *domain, iwarp bool) (*hub, error) {
	size := sizing.SharedFor(budget.Locked.Left(), d.SharedReceives(), iwarp)
	if err := budget.Locked.Take(size.Overhead()); err != nil {
		return nil, err
	}
	h := &hub{stack: s, domain: d, size: size}
	h.members = map[uint32]*conn{}
	h.polling.Lock() // nobody else has the hub, until its first event
	defer h.polling.Unlock()
	stacks.Lock()
	h.tag = s.enter(h)
	stacks.Unlock()

	memory := sizing.Pages(size.Sends*sizing.PoolBufferSize) + sizing.Pages(size.Receives*sizing.PoolBufferSize) +
		size.Receives/replaceStep*sizing.Pages(replaceStep*sizing.PoolBufferSize) +
		size.Members/sizing.BlocksPerStep*sizing.Pages(sizing.BlocksPerStep*size.Shape.Block())
	group, err := d.NewGroup(rdma.GroupConfig{
		Tag: h.tag, Completions: int(size.Completions()), Receives: 2 * int(size.Receives), Memory: int(memory),
	})
	if err != nil {
		return h, err
	}
	h.group, h.mem = group, group.Memory()
	sends, err := h.register(size.Sends, sizing.PoolBufferSize)
	if h.sends.put(sends...); err == nil && size.Receives > 0 {
		err = h.addReceives(size.Receives)
	}
	for arm := true; err == nil && (arm || len(h.empty) > 0); arm = false {
		_, err = h.exchange(arm, true)
	}
	return h, err
}

// register returns count new buffers.
func (h *hub) register(count, size uint32) ([]buffer, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	length := sizing.Pages(count * size)
	if err := budget.Locked.Take(int64(length)); err != nil {
		return nil, err
	}
	key, err := h.group.Register(h.registered, length)
	if err != nil {
		budget.Locked.Add(-int64(length))
		return nil, err
	}
	buffers := make([]buffer, count)
	for i := range count {
		buffers[i] = buffer{h.registered + i*size, key}
	}
	h.registered += length
	return buffers, nil
}

// dismiss undoes admit, once the link's queue is gone.
func (h *hub) dismiss(block buffer) {
	d := h.domain
	d.mu.Lock()
	h.blocks.put(block)
	h.admitted--
	last := h.admitted == 0
	if last {
		d.hubs = slices.DeleteFunc(d.hubs, func(other *hub) bool { return other == h })
	}
	d.mu.Unlock()
	if last {
		h.close()
	}
	budget.Locked.Add(-sizing.MemberOverhead)
}

func (h *hub) close() {
	h.polling.Lock()
	h.stopped = true
	h.polling.Unlock()
	if h.group != nil {
		h.group.Destroy()
	}
	budget.Locked.Add(-int64(h.registered) - h.size.Overhead())
	h.stack.leave(h.tag)
}
