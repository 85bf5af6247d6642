package pool

import (
	"math/bits"
	"os"

	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/ring"
	"github.com/l5net/l5/internal/sys/memfd"
)

const (
	// RegionSize is how much is mapped at a time. No chunk lies in two regions.
	RegionSize      = 1 << 20
	firstRegionSize = 16 << 10

	wordSize    = 64 * ring.Unit
	regionWords = RegionSize / wordSize
)

var pageSize = os.Getpagesize()

func wholePages(size int) int { return (size + pageSize - 1) &^ (pageSize - 1) }

// regionSize is small for the first region, which stays mapped and keeps its pages. So
// a message after a silence makes no system call, unless it is a large one.
func regionSize(index int) int {
	if index == 0 {
		return wholePages(firstRegionSize)
	}
	return RegionSize
}

// A Range is a part of a file, in whole regions.
type Range struct {
	File        int
	Start, Size int64
}

// mapRegion passes the budgets if it must.
func (r Range) mapRegion(index int, must bool) []byte {
	size := regionSize(index)
	if budget.TakeMapping(size) != nil {
		if !must {
			return nil
		}
		budget.AddMappings(1, size)
	}
	mem, err := memfd.Map(r.File, r.Start+int64(index)*RegionSize, size)
	if err != nil {
		budget.AddMappings(-1, size)
	}
	return mem
}

func unmapRegion(mem []byte) {
	memfd.Unmap(mem)
	budget.AddMappings(-1, len(mem))
}

func (r Range) free(offset, size int64) error { return memfd.Free(r.File, r.Start+offset, size) }

// pages is the state of each unit of a pool. It hands out the lowest run that fits,
// so what is in use stays dense, and in the CPU's cache.
type pages struct {
	Range
	words   []word
	regions [][]byte // nil where unmapped

	from         [ring.MaxChunk/ring.Unit + 1]int // no earlier word has a run of so many units
	used, backed int64                            // bytes; backed includes used
}

// A word has a bit for each of 64 units.
type word struct {
	used   uint64 // in a ring
	backed uint64 // not a hole
	recent uint64 // taken in this period
}

func locate(c ring.Chunk) (index int, mask uint64) {
	return int(c.Offset() / wordSize), (1<<(c.Size()/ring.Unit) - 1) << (c.Offset() % wordSize / ring.Unit)
}

func bytesOf(mask uint64) int64 { return int64(bits.OnesCount64(mask)) * ring.Unit }

// find returns the lowest chunk of size bytes that is in no ring, or Home for none.
func (p *pages) find(size int) ring.Chunk {
	units := size / ring.Unit
	for i := &p.from[units]; int64(*i) < p.Size/wordSize; *i++ {
		if *i == len(p.words) {
			p.addRegion()
		}
		starts := ^p.words[*i].used
		for run := 1; run < units && starts != 0; run += min(run, units-run) {
			starts &= starts >> min(run, units-run)
		}
		if starts != 0 {
			return ring.ChunkAt(int64(*i)*wordSize+int64(bits.TrailingZeros64(starts))*ring.Unit, size)
		}
	}
	return ring.Home
}

// addRegion marks the units that a short region lacks as in use, for good.
func (p *pages) addRegion() {
	units := regionSize(len(p.regions)) / ring.Unit
	for i := range regionWords {
		p.words = append(p.words, word{used: ^uint64(0) << max(units-64*i, 0)})
	}
	p.regions = append(p.regions, nil)
}

func (p *pages) hasHoles(c ring.Chunk) bool {
	index, mask := locate(c)
	return mask&^p.words[index].backed != 0
}

// take marks c as in a ring and as backed, and returns its memory or nil.
func (p *pages) take(c ring.Chunk, must bool) []byte {
	index, mask := locate(c)
	region := &p.regions[index/regionWords]
	if *region == nil {
		if *region = p.mapRegion(index/regionWords, must); *region == nil {
			return nil
		}
	}
	w := &p.words[index]
	if added := bytesOf(mask &^ w.backed); added > 0 {
		p.backed += added
		budget.Buffers.Add(added)
	}
	w.used, w.backed, w.recent = w.used|mask, w.backed|mask, w.recent|mask
	p.used += int64(c.Size())
	return (*region)[c.Offset()%RegionSize:][:c.Size():c.Size()]
}

// put makes c spare, or a hole.
func (p *pages) put(c ring.Chunk, free bool) {
	index, mask := locate(c)
	p.words[index].used &^= mask
	p.used -= int64(c.Size())
	for units, from := range &p.from {
		p.from[units] = min(from, index)
	}
	if free {
		p.punch(index, mask)
	}
}

// punch makes holes of a word's units. Where the system cannot, as under gVisor,
// they stay spare and counted.
func (p *pages) punch(index int, mask uint64) {
	w := &p.words[index]
	for mask != 0 {
		first := bits.TrailingZeros64(mask)
		units := bits.TrailingZeros64(^(mask >> first))
		run := uint64(1<<units-1) << first
		mask &^= run
		if p.free(int64(index)*wordSize+int64(first)*ring.Unit, int64(units)*ring.Unit) == nil {
			freed := bytesOf(run & w.backed)
			w.backed &^= run
			p.backed -= freed
			budget.Release(freed)
		}
	}
}

// trim frees a region's spare pages, and its mapping if that leaves it none. Without
// all set it ends a period, and spares those that were taken in it.
func (p *pages) trim(region int, all bool) {
	if p.regions[region] == nil || region == 0 && !all {
		return
	}
	var kept [regionWords]uint64
	for i := range kept {
		w := &p.words[region*regionWords+i]
		if kept[i] = w.used; !all {
			kept[i], w.recent = w.used|w.recent, 0
		}
	}
	unused := kept == [regionWords]uint64{}
	for i, keep := range kept {
		if index := region*regionWords + i; unused { // mlockall may have filled its holes
			p.punch(index, ^uint64(0))
		} else {
			p.punch(index, p.words[index].backed&^keep)
		}
	}
	if unused {
		unmapRegion(p.regions[region])
		p.regions[region] = nil
	}
}
