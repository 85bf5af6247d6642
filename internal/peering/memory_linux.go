package peering

import (
	"os"
	"sync/atomic"

	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/pool"
	"github.com/l5net/l5/internal/sys/memfd"
)

// memory is a peering's file, as this end has it.
type memory struct {
	file    int
	table   []byte       // reserved whole, so that no record moves
	allowed atomic.Int64 // how much of it may be touched, at least
	backed  int          // how much of it has memory, as far as this end has needed; guarded by Peering.mu
	counted int64        // this end's part of that, in budget.Buffers; likewise
	freed   bool         // FreeIfDead has no more to do; likewise

	Out pool.Pool
	In  pool.View
}

func (p *Peering) mapFile(file int) (err error) {
	size := tableSize(p.segment)
	if err := budget.TakeMapping(size); err != nil {
		return err
	}
	if p.table, err = memfd.Reserve(file, 0, size); err != nil {
		budget.AddMappings(-1, size)
		return err
	}
	budget.Mappings.Add(1) // the part that may be touched is one of its own
	poolOf := func(e end) pool.Range {
		return pool.Range{File: file, Start: int64(size) + int64(e)*poolSize(p.segment), Size: poolSize(p.segment)}
	}
	p.file, p.header = file, headerOf(p.table)
	p.Out.Init(poolOf(p.end))
	p.In.Init(poolOf(p.end.other()), p.FreeIfDead)
	if err = p.back(0); err != nil {
		p.unmapFile()
	}
	return err
}

func (p *Peering) unmapFile() {
	p.Out.Close()
	p.In.Close()
	memfd.Unmap(p.table)
	budget.AddMappings(-1, len(p.table))
	budget.Mappings.Add(-1)
	budget.Release(p.counted)
}

// allow lets a slot's record be touched.
func (p *Peering) allow(index int) error {
	if size := roundUp(recordEnd(index), tableStep); int64(size) > p.allowed.Load() {
		if err := memfd.Allow(p.table[:size]); err != nil {
			return err
		}
		p.allowed.Store(int64(size))
	}
	return nil
}

// back gives memory to the table, up to a slot's record. The end that comes first
// pays for it: the listener for slot 0, and the dialer for the others.
func (p *Peering) back(index int) error {
	size := roundUp(recordEnd(index), os.Getpagesize())
	if size <= p.backed {
		return nil
	}
	if err := p.allow(index); err != nil {
		return err
	}
	if err := memfd.Back(p.table[p.backed:size]); err != nil {
		return err
	}
	if added := int64(size - p.backed); index > 0 || p.end == listener {
		p.counted += added
		budget.Buffers.Add(added)
	}
	p.backed = size
	return nil
}

// checkBudgets returns why another connection would find no memory to write to.
func checkBudgets() error {
	if err := budget.Buffers.Take(0); err != nil {
		return err
	}
	err := budget.TakeMapping(pool.RegionSize)
	if err == nil {
		budget.AddMappings(-1, pool.RegionSize)
	}
	return err
}

// Recount implements budget.Keeper.
func (p *Peering) Recount(shed bool) {
	if p.Out.InUse() {
		p.bell.probe()
	}
	p.Out.Recount(shed)
}

// hasUnread reports whether the peer may yet read chunks of this end's.
func (p *Peering) hasUnread() bool {
	p.Recount(false)
	return p.Out.InUse() && !p.Dead()
}

// exited reports whether the peer is known to have gone. One that was cut off may still read.
func (p *Peering) exited() bool { return p.Dead() && !p.Flooded() }

// FreeIfDead frees what a peer had kept for its next writes, once its last are read.
func (p *Peering) FreeIfDead() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || p.freed || !p.HungUp() || !p.exited() {
		return
	}
	for _, s := range p.bell.slots {
		if s != nil && p.isOpen(s.index) && !s.record.controls[p.end.other()].Drained() {
			return
		}
	}
	p.freed = true
	p.In.FreeAll()
}
