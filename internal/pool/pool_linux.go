package pool

import (
	"math"
	"sync"
	"time"

	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/ring"
	"github.com/l5net/l5/internal/sys/memfd"
	"github.com/l5net/l5/internal/sys/mono"
)

// Period is how long spare pages and unused mappings are kept, and up to as long
// again. Tests change it.
var Period = time.Second

// visitsBeforeGrowth is how many writers a pool asks for chunks before it takes more memory.
const visitsBeforeGrowth = 4

// A Pool is the writing process's part.
type Pool struct {
	visiting sync.Mutex // held while writers are visited, so that Close can wait for that

	mu sync.Mutex // guards the rest
	pages
	holders []*Writer // a queue with each writer that has chunks, and some that had
	period  period
	active  bool // a chunk was taken in this period
	closed  bool // a change needs visiting too
}

// A period is a timer that runs once when it is asked to.
type period struct {
	timer   *mono.Timer
	running bool
}

func (p *period) start(ender interface{ EndPeriod() }) {
	if !p.running {
		p.timer, p.running = mono.Rearm(p.timer, Period, ender.EndPeriod), true
	}
}

func (p *period) stop() {
	if p.running {
		p.timer.Stop()
	}
}

// Init prepares a zero Pool.
func (p *Pool) Init(r Range) { p.Range = r }

// allowance needs p.mu.
func (p *Pool) allowance(w *Writer) int {
	if w.overdraws {
		return 2 * ring.MaxChunk
	}
	// The floor is of unread bytes, or a large chunk that is nearly read would use it up.
	return budget.Allowance(int64(w.Unread()), p.used, p.backed-p.used)
}

// choose returns the chunk for a writer that wants size bytes, or Home. It needs p.mu.
func (p *Pool) choose(w *Writer, size int) ring.Chunk {
	allowed := p.allowance(w)
	if allowed == 0 {
		return ring.Home
	}
	// With two chunks at least, one is filled while the other is read.
	return p.find(wholePages(min(size, allowed, int(min(w.held, ring.MaxChunk*2))/2+allowed/2)))
}

func (p *Pool) take(w *Writer, size int) (ring.Chunk, []byte) {
	p.mu.Lock()
	c := p.choose(w, size)
	if (c == ring.Home || p.hasHoles(c)) && p.visiting.TryLock() {
		p.mu.Unlock()
		p.visit(visitsBeforeGrowth, false)
		p.visiting.Unlock()
		p.mu.Lock()
		c = p.choose(w, size)
	}
	var mem []byte
	grows := c != ring.Home && p.hasHoles(c)
	if c != ring.Home {
		mem = p.pages.take(c, w.overdraws || w.held < budget.Floor)
		p.touch(w)
	}
	p.mu.Unlock()

	if mem != nil && grows {
		if memfd.Back(mem) != nil {
			p.put(c, true)
			return ring.Home, nil
		}
		if budget.Buffers.Left() < 0 { // the allowance has counted on spare pages that did not fit
			p.trim(true)
		}
	}
	return c, mem
}

// touch notes that w is in use. It needs p.mu and w's lock.
func (p *Pool) touch(w *Writer) {
	if !w.listed {
		w.listed, p.holders = true, append(p.holders, w)
	}
	p.active = true
	p.period.start(p)
}

func (p *Pool) put(c ring.Chunk, free bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pages.put(c, free)
	p.period.start(p)
}

// visit has the next count holders put back what was read, and reports whether all
// could be asked. It needs p.visiting.
func (p *Pool) visit(count int, park bool) (whole bool) {
	var few [visitsBeforeGrowth]*Writer
	p.mu.Lock()
	turn := append(few[:0], p.holders[:min(count, len(p.holders))]...)
	p.holders = p.holders[len(turn):]
	p.mu.Unlock()

	whole, still := true, turn[:0]
	for _, w := range turn {
		holds, asked := w.visit(park)
		if whole = whole && asked; holds {
			still = append(still, w)
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.holders = append(p.holders, still...)
	return whole
}

// trim lets writers in between regions.
func (p *Pool) trim(all bool) {
	for region, more := 0, true; more; region++ {
		p.mu.Lock()
		if more = region < len(p.regions); more {
			p.pages.trim(region, all)
		}
		p.mu.Unlock()
	}
}

// EndPeriod is the timer's call.
func (p *Pool) EndPeriod() {
	p.visiting.Lock()
	defer p.visiting.Unlock()
	if p.closed {
		return
	}
	p.mu.Lock()
	active := p.active
	p.active, p.period.running = false, false
	p.mu.Unlock()

	whole := p.visit(math.MaxInt, !active)
	if p.trim(false); active || !whole {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.period.start(p)
	}
}

// Recount is a budget.Keeper's, for the peering to call.
func (p *Pool) Recount(shed bool) {
	p.visiting.Lock()
	defer p.visiting.Unlock()
	if !p.closed {
		if p.visit(math.MaxInt, false); shed {
			p.trim(true)
		}
	}
}

// InUse reports whether any ring has a chunk.
func (p *Pool) InUse() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.used > 0
}

// Close needs every Writer to be closed. It leaves the reader what they still hold.
func (p *Pool) Close() {
	p.visiting.Lock()
	defer p.visiting.Unlock()
	p.trim(true)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	p.period.stop()
	for _, mem := range p.regions {
		if mem != nil {
			unmapRegion(mem)
		}
	}
	budget.Release(p.backed)
}
