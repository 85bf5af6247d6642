package unixconn

import (
	"math"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/link"
)

// floorSize holds budget.Floor, and the kernel's bookkeeping for large writes.
const floorSize = budget.Floor + budget.Floor/8

// How many times its queue a send buffer must exceed.
const (
	toWrite = 1
	toPoll  = 4 // as writable
)

// A sendBuffer is a socket's SO_SNDBUF. Unread bytes are charged to their writer, and
// that size is their only bound. So it starts at the floor and grows when a write comes
// up short. What it has grown to counts in budget.Buffers, until a recount takes back
// the part that is not in use.
//
// Its figures are the kernel's, which include bookkeeping.
type sendBuffer struct {
	fd   int
	wake func() // has a blocked write try again

	mu      sync.Mutex // guards the rest; no recount starts under it
	size    int
	most    int // what net.core.wmem_max allows, once that has been met
	counted int // in budget.Buffers
	setting int // from SetWriteBuffer, or 0
	closed  bool
}

func (b *sendBuffer) open(fd int, wake func()) {
	b.fd, b.wake, b.most = fd, wake, math.MaxInt
	b.resize(floorSize)
	budget.Watch(b)
}

// close comes before the socket's.
func (b *sendBuffer) close() {
	budget.Forget(b)
	budget.Cancel(b)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	b.count(0)
}

func (b *sendBuffer) set(size int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.setting = size
	b.resize(min(b.size, b.limit(0)))
	b.wake()
}

// limit returns the size that the two ends' settings allow. The memory is ours, so
// the peer's figure can only lower it.
func (b *sendBuffer) limit(peerBuffer int) int {
	depth := min(link.Depth(b.setting, peerBuffer), link.Depth(b.setting, 0))
	if depth == link.MaxDepth {
		return min(2*depth, b.most) // so that small writes get that far too
	}
	return min(depth+depth/8, b.most)
}

// fit sizes the buffer for need more bytes, as far as the settings and the budget allow,
// which may be less than it has. It grows only if it then exceeds its queue so many
// times, and reports whether it has.
func (b *sendBuffer) fit(need, peerBuffer, times int) (grown bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	before, queued := b.size, b.queued()
	b.count(max(before, queued))
	want := min(max(toPoll*queued+2*min(need, link.MaxDepth), before), b.limit(peerBuffer))
	size, full := min(want, b.allowed()), times*queued
	if size <= full && want > full {
		budget.Await(b)
		size = min(want, b.allowed()) // it may have eased before Await
	}
	if size > full || size < before {
		b.count(max(size, queued)) // first, or others would be allowed the same bytes
		b.resize(size)
		b.count(max(b.size, queued))
	}
	return b.size > before
}

// allowed returns the size that the budget would give a connection that held nothing.
func (b *sendBuffer) allowed() int { return max(budget.Allowance(0, 0, int64(b.counted)), floorSize) }

// force is fit for bytes that cannot be refused. A recount must follow their write.
func (b *sendBuffer) force(need int) (grown bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	before := b.size
	b.resize(max(b.queued()+2*need, before))
	return b.size > before
}

// free returns how much of the buffer is not in use.
func (b *sendBuffer) free() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.size - b.queued()
}

// Recount implements budget.Keeper. Room that is not counted must not stay open to
// writes, so it always sheds.
func (b *sendBuffer) Recount(bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return
	}
	queued := b.queued()
	if b.size > max(queued, floorSize) {
		b.resize(queued)
		queued = b.queued() // a write may have come between
		b.wake()            // the kernel would now wake it later
	}
	b.count(queued)
}

// Relieve implements budget.Waiter.
func (b *sendBuffer) Relieve() { b.wake() }

// queued returns the memory behind the bytes that the peer has yet to read.
func (b *sendBuffer) queued() int {
	queued, err := unix.IoctlGetInt(b.fd, unix.SIOCOUTQ)
	if err != nil {
		return b.size
	}
	return queued
}

func (b *sendBuffer) resize(size int) {
	half := min(max(size, floorSize), b.most) / 2 // the kernel doubles it
	if 2*half == b.size || unix.SetsockoptInt(b.fd, unix.SOL_SOCKET, unix.SO_SNDBUF, half) != nil {
		return
	}
	if b.size = 2 * half; b.size > floorSize {
		if got, err := unix.GetsockoptInt(b.fd, unix.SOL_SOCKET, unix.SO_SNDBUF); err == nil && got < b.size {
			b.size, b.most = got, got
		}
	}
}

func (b *sendBuffer) count(bytes int) {
	if more := int64(bytes - b.counted); more < 0 {
		budget.Release(-more)
	} else if more > 0 {
		budget.Buffers.Add(more)
	}
	b.counted = bytes
}
