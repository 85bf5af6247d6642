package pool

import (
	"sync"
	"sync/atomic"
)

// A View is the reading process's part.
type View struct {
	Range
	afterPeriod func()
	mappable    atomic.Int64

	mu      sync.Mutex // guards the rest
	windows map[int]*window
	period  period
}

// A window is one mapping of a region.
type window struct {
	region int
	mem    []byte
	inUse  sync.RWMutex // read-locked by each read; locked for good to unmap
	recent atomic.Bool  // it was read in this period
}

// Init prepares a zero View. It calls afterPeriod a while after any read, with no lock held.
func (v *View) Init(r Range, afterPeriod func()) { v.Range, v.afterPeriod = r, afterPeriod }

// MapBelow sets how much of the range may be mapped. A load from a hole fills it at the
// reader's cost, so a writer must not be able to lead one connection through all of it.
func (v *View) MapBelow(offset int64) { v.mappable.Store(offset) }

// open returns a region's window with its read lock held, or nil.
func (v *View) open(region int) *window {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.period.start(v)
	w := v.windows[region]
	if w == nil {
		if int64(region)*RegionSize >= v.mappable.Load() {
			return nil
		}
		mem := v.mapRegion(region, false)
		if mem == nil {
			return nil
		}
		if w = (&window{region: region, mem: mem}); v.windows == nil {
			v.windows = map[int]*window{}
		}
		v.windows[region] = w
	}
	w.inUse.RLock()
	return w
}

// EndPeriod is the timer's call. It unmaps the regions that were not read.
func (v *View) EndPeriod() {
	v.mu.Lock()
	v.period.running = false
	if v.unmap(false) {
		v.period.start(v)
	}
	v.mu.Unlock()
	v.afterPeriod()
}

// unmap reports whether it has left any for the next period.
func (v *View) unmap(all bool) (more bool) {
	for region, w := range v.windows {
		if (all || region > 0 && !w.recent.Swap(false)) && w.inUse.TryLock() {
			unmapRegion(w.mem)
			delete(v.windows, region)
		} else {
			more = more || region > 0
		}
	}
	return more
}

// FreeAll frees every page, for a writer that has gone and has left nothing unread.
func (v *View) FreeAll() { _ = v.free(0, v.Size) }

// Close needs every read to be over.
func (v *View) Close() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.period.stop()
	v.unmap(true)
}
