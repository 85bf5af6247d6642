package pool

import (
	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/ring"
)

// An Inlet is what a Reader needs of its place in the peering.
type Inlet interface {
	// Ring wakes the peer.
	Ring()

	// HungUp asks the kernel whether the writer has died, which leaves no mark in memory.
	HungUp() bool

	// WriterAway reports whether the writer has parked the ring, or is known to have died.
	WriterAway() bool
}

// A Reader is the reading end of one ring after another.
type Reader struct {
	ring.Reader
	view  *View
	inlet Inlet

	window *window // of the last read, or nil if that had none
}

// Init prepares a zero Reader.
func (r *Reader) Init(v *View, i Inlet) { r.view, r.inlet = v, i }

// Start begins a new ring.
func (r *Reader) Start(c *ring.Control) { r.Reader = ring.NewReader(c, source{r}) }

// Close follows the last read, and the end of the opposite ring. It frees the unread
// pages if the writer will not, and wakes a writer that waits for room.
func (r *Reader) Close() {
	if r.Waiting() && (r.inlet.WriterAway() || r.inlet.HungUp()) {
		const most = 1024 // chunks: the peer may go on writing
		for i, n := 0, 1; i < most && n > 0; i++ {
			n, _ = r.Drain(func(waiting []byte) int { return len(waiting) })
		}
	}
	r.WakeWriter()
}

// source implements ring.Source.
type source struct{ r *Reader }

func (s source) Ring() { s.r.inlet.Ring() }

func (s source) Open(c ring.Chunk, at, size int) []byte {
	r, region, start := s.r, c.Offset()/RegionSize, int(c.Offset()%RegionSize)
	if c.Offset() >= r.view.Size || start+c.Size() > regionSize(int(region)) {
		return nil
	}
	if r.window == nil || r.window.region != int(region) || !r.window.inUse.TryRLock() {
		r.window = r.view.open(int(region))
	}
	if w := r.window; w != nil {
		if !w.recent.Load() {
			w.recent.Store(true)
			r.inlet.HungUp() // once a period
		}
		return w.mem[start+at:][:size]
	}
	// It is too late to fall back, so bytes that cannot be mapped are copied.
	copied := make([]byte, size)
	if n, _ := unix.Pread(r.view.File, copied, r.view.Start+c.Offset()+int64(at)); n < size {
		return nil
	}
	return copied
}

func (s source) Done(c ring.Chunk, at, n int) {
	r := s.r
	if r.window != nil {
		r.window.inUse.RUnlock()
	}
	// Only the pages that end in what was read: a cut may have taken the chunk's others.
	from, to := at&^(pageSize-1), (at+n)&^(pageSize-1)
	if from < to && r.inlet.WriterAway() {
		_ = r.view.free(c.Offset()+int64(from), int64(to-from))
	}
}
