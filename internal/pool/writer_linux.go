package pool

import (
	"sync"

	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/ring"
)

// An Outlet is what a Writer needs of its place in the peering.
type Outlet interface {
	budget.Waiter

	// Ring wakes the peer.
	Ring()

	// ReaderGone reports whether the reader will read no more.
	ReaderGone() bool

	// SetParked tells the reader whether to free what it reads, and reports whether it could.
	SetParked(parked bool) bool
}

// A Writer is the writing end of one ring after another. Its lock guards it against
// the pool's visits, so its methods and the ring's need that, unless they say otherwise.
type Writer struct {
	sync.Mutex
	ring.Writer
	pool   *Pool
	outlet Outlet

	held      int64 // bytes of chunks
	listed    bool  // among the pool's holders
	parked    bool  // the reader may have freed pages of those chunks
	awaits    bool  // budget.Await may have its outlet
	overdraws bool  // in Push
	frees     bool  // in an abort
}

// Init prepares a zero Writer.
func (w *Writer) Init(p *Pool, o Outlet) { w.pool, w.outlet = p, o }

// Start begins a new ring, which shows that the last one's reader has gone.
func (w *Writer) Start(c *ring.Control) {
	if w.held > 0 {
		w.Drop()
	}
	w.Writer, w.parked = ring.NewWriter(c, supply{w}), false
}

// Resume comes before each write.
func (w *Writer) Resume() {
	if w.parked {
		w.unpark()
	}
}

func (w *Writer) unpark() {
	w.outlet.SetParked(false)
	w.Reclaim()
	w.parked = false
	w.pool.mu.Lock()
	defer w.pool.mu.Unlock()
	w.pool.touch(w)
}

// Room returns how many bytes the budget lets it write now. If that is less than least,
// it asks to be relieved.
func (w *Writer) Room(least int) int {
	if room := w.allowance(); room >= least {
		return room
	}
	w.awaits = true
	budget.Await(w.outlet)
	return w.allowance()
}

func (w *Writer) allowance() int {
	w.pool.mu.Lock()
	defer w.pool.mu.Unlock()
	return w.pool.allowance(w)
}

// Push is Write for bytes that the budget cannot refuse any more.
func (w *Writer) Push(p []byte, depth int) (int, error) {
	w.overdraws = true
	defer func() { w.overdraws = false }()
	return w.Write(p, depth)
}

// Close follows the last write. An abort leaves the reader a receive buffer's worth,
// and frees the rest at once. Other chunks stay until they are read.
func (w *Writer) Close(abort bool) {
	if w.awaits {
		w.awaits = false
		budget.Cancel(w.outlet)
	}
	if w.held == 0 {
		return
	}
	if w.reclaim(); abort {
		w.frees = true
		w.Cut(w.ReadBuffer())
		w.frees = false
	}
}

func (w *Writer) reclaim() {
	if w.outlet.ReaderGone() {
		w.Drop()
	} else {
		w.Reclaim()
	}
}

// visit takes the lock itself. It does not wait for a write, which may wait for a disk.
func (w *Writer) visit(park bool) (holds, asked bool) {
	if !w.TryLock() {
		return true, false
	}
	defer w.Unlock()
	if w.held > 0 {
		w.reclaim()
	}
	if w.listed = w.held > 0; w.listed && park && !w.parked {
		if w.parked = w.outlet.SetParked(true); !w.parked {
			return true, false
		}
		w.reclaim() // what was read before the reader could know
		// The reader frees only what it reads.
		if c, at := w.Filling(); c != ring.Home && wholePages(at) < c.Size() {
			_ = w.pool.free(c.Offset()+int64(wholePages(at)), int64(c.Size()-wholePages(at)))
		}
	}
	return w.listed, true
}

// supply implements ring.Supply.
type supply struct{ w *Writer }

func (s supply) Ring() { s.w.outlet.Ring() }

func (supply) Plentiful() bool { return budget.Plentiful() }

func (s supply) Take(size int) (ring.Chunk, []byte) {
	c, mem := s.w.pool.take(s.w, size)
	if mem == nil && s.w.Room(1) > 0 { // the budget has just eased
		c, mem = s.w.pool.take(s.w, size)
	}
	s.w.held += int64(len(mem))
	return c, mem
}

func (s supply) Put(c ring.Chunk, keep int) ring.Chunk {
	w := s.w
	if keep = wholePages(keep); keep >= c.Size() {
		return c
	}
	w.held -= int64(c.Size() - keep)
	w.pool.put(ring.ChunkAt(c.Offset()+int64(keep), c.Size()-keep), w.parked || w.frees)
	return ring.ChunkAt(c.Offset(), keep)
}
