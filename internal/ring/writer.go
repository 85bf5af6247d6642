package ring

import (
	"cmp"
	"encoding/binary"
	"slices"
)

// A Writer is the producing end. One goroutine at a time may use it, except that
// Backlog, Blocked, ReadBuffer, WantRoom and SetEnd are safe beside Reclaim and Drop.
type Writer struct {
	c      *Control
	supply Supply

	tail uint64
	head uint64 // the reader's, as last checked

	mem   []byte // the chunk that is being filled,
	at    int    // and how far
	chain []held // what it has from the supply, oldest first; the last is mem, if any

	expected int    // bytes of the next Fill, going by the last
	stopsAt  uint64 // after Cut, a head at which the reader has stopped

	// After a write that ran out of room: head at that time, and how much further
	// it should get before the next try. Otherwise step is 0.
	blockedAt, step uint64
}

type held struct {
	chunk Chunk
	end   uint64 // where in the stream it is full
}

// NewWriter returns the writer of a ring that has carried nothing.
func NewWriter(c *Control, s Supply) Writer { return Writer{c: c, supply: s, mem: c.home[:]} }

// Write copies as much of p as the supply allows and leaves depth bytes unread at
// most, and returns how much.
func (w *Writer) Write(p []byte, depth int) (done int, err error) {
	for done < len(p) {
		var space []byte
		if space, err = w.space(len(p), done, depth); space == nil {
			return done, err
		}
		n := copy(space[:min(len(space), piece)], p[done:])
		done += n
		w.publish(n)
	}
	if done > 0 {
		w.Unblock()
	}
	return done, nil
}

// Fill lets fill write straight into the ring, if there is room, and returns
// how much it wrote.
func (w *Writer) Fill(fill func(space []byte) int, depth int) (int, error) {
	space, err := w.space(max(w.expected, Unit/2), 0, depth)
	if space == nil {
		return 0, err
	}
	w.Unblock()
	n := fill(space)
	if n == len(space) { // there may have been more
		w.expected = min(max(w.expected, 8*n), MaxChunk)
	} else if n > 0 {
		w.expected = 2 * n
	}
	if n > 0 {
		w.publish(n)
	}
	return n, nil
}

// space returns the free bytes that come next, or nil, for a write of total bytes.
func (w *Writer) space(total, done, depth int) ([]byte, error) {
	// Head is on a cache line of the reader's, so it is left alone while the bytes fit.
	want := total - done
	if w.spare() == 0 || done == 0 && w.spare() < want || depth-w.Unread() < min(want, piece) {
		// A chunk that was just read is in the reader's cache, which makes it slow to
		// fill. So large writes go on to others, while memory is no concern.
		lag := 0
		if total > piece && w.supply.Plentiful() {
			lag = depth / 4
		}
		if err := w.release(lag); err != nil {
			return nil, err
		}
		// A long backlog gets larger chunks, which keeps the chain short.
		size := min(max(want, min(w.Unread()/8, piece)), depth-w.Unread(), MaxPiece)
		switch {
		case w.head == w.tail && (done == 0 || lag == 0):
			w.restart(size)
		case size <= 0 || w.spare() == 0 && !w.extend(size):
			w.Block()
			return nil, nil
		}
	}
	return w.mem[w.at:][:min(w.spare(), depth-w.Unread())], nil
}

// Unread returns how many bytes were unread at the last look. Unlike Backlog, it is checked.
func (w *Writer) Unread() int { return int(w.tail - w.head) }

// spare returns how many bytes fit without another chunk.
func (w *Writer) spare() int { return len(w.mem) - linkSize - w.at }

// publish hands the first n bytes of space to the reader.
func (w *Writer) publish(n int) {
	w.at += n
	w.tail += uint64(n)
	w.c.tail.Store(w.tail)
	w.wakeReader()
}

func (w *Writer) wakeReader() {
	if w.c.dataWanted.Load() != 0 && w.c.dataWanted.Swap(0) != 0 {
		w.supply.Ring()
	}
}

// release loads head, and puts back the chunks that the reader has left lag bytes ago.
// It leaves one only with a byte of the next, since it needs the link until then.
func (w *Writer) release(lag int) error {
	head := w.c.head.Load()
	if head-w.head > w.tail-w.head {
		return ErrIndex
	}
	w.head = head
	left := 0
	for ; left < len(w.chain) && w.chain[left].end+uint64(lag) < head; left++ {
		w.supply.Put(w.chain[left].chunk, 0)
	}
	w.chain = slices.Delete(w.chain, 0, left)
	return nil
}

// restart begins a new chain in an empty ring, with the chunk at hand if size bytes fit it.
func (w *Writer) restart(size int) {
	first, mem := Home, w.c.home[:]
	if last := len(w.chain) - 1; last >= 0 && len(w.mem)-linkSize >= size {
		first, mem, w.chain = w.chain[last].chunk, w.mem, w.chain[:last]
	}
	w.putAll()
	if first == Home && size > Home.capacity() {
		if c, taken := w.supply.Take(size + linkSize); taken != nil {
			first, mem = c, taken
		}
	}
	w.enter(first, mem)
	if w.c.base.Store(w.tail); Chunk(w.c.first.Load()) != first {
		w.c.first.Store(uint64(first))
	}
}

// extend adds a chunk to a chain that is full, and reports whether it got one.
func (w *Writer) extend(size int) bool {
	c, mem := w.supply.Take(size + linkSize)
	if mem != nil {
		binary.NativeEndian.PutUint64(w.mem[w.at:], uint64(c))
		w.enter(c, mem)
	}
	return mem != nil
}

func (w *Writer) enter(c Chunk, mem []byte) {
	if w.mem, w.at = mem, 0; c != Home {
		w.chain = append(w.chain, held{c, w.tail + uint64(c.capacity())})
	}
}

// putAll leaves no space, so that the next write starts a new chain.
func (w *Writer) putAll() {
	for _, h := range w.chain {
		w.supply.Put(h.chunk, 0)
	}
	w.chain, w.mem, w.at = w.chain[:0], w.c.home[:], Home.capacity()
}

// Reclaim puts back every chunk that has no unread byte. It stores nothing in the Control.
func (w *Writer) Reclaim() {
	if w.release(0) == nil && w.head >= cmp.Or(w.stopsAt, w.tail) { // the next Write reports an error
		w.Drop()
	}
}

// Filling returns the chunk that is being filled, and how far. It is Home after a Cut.
func (w *Writer) Filling() (c Chunk, at int) {
	if len(w.chain) == 0 || w.stopsAt != 0 {
		return Home, w.at
	}
	return w.chain[len(w.chain)-1].chunk, w.at
}

// Drop puts back every chunk, for a reader that will read no more.
func (w *Writer) Drop() {
	w.putAll()
	w.chain = nil
}

// Cut takes back all but the first keep unread bytes, or MaxPiece if that is more.
// The reader then gets ErrCut. No write may follow.
//
// The reader stores head and then loads cut, before each piece. So the only piece
// that it can have begun without seeing the cut starts at the head that is loaded next.
func (w *Writer) Cut(keep int) {
	if keep = max(keep, MaxPiece); w.release(0) != nil || w.Unread() <= keep {
		return
	}
	cut := w.head + uint64(keep)
	if w.c.cut.Store(cut); w.release(0) != nil {
		return
	}
	w.stopsAt = min(max(cut, w.head+1), w.tail)
	for len(w.chain) > 0 {
		last := &w.chain[len(w.chain)-1]
		needed := int64(w.head+uint64(keep)-last.end) + int64(last.chunk.capacity())
		if needed > 0 {
			last.chunk = w.supply.Put(last.chunk, int(needed))
			break
		}
		w.supply.Put(last.chunk, 0)
		w.chain = w.chain[:len(w.chain)-1]
	}
}

// Block has the writer wait for the reader to get on from the head that it last saw,
// unless nothing was unread then. Like TCP, it waits for room that is worth its while.
func (w *Writer) Block() {
	if w.head-w.blockedAt >= w.step { // a try that came early does not put the next off
		w.blockedAt, w.step = w.head, uint64(min(w.Unread()/2+1, w.Unread(), piece))
	}
}

// Unblock undoes Block, as a write that fits does.
func (w *Writer) Unblock() { w.step = 0 }

// Blocked reports whether the last write ran out of room, and the reader has made too
// little since. An impossible head ends it, so that a sleeper wakes to see the error.
func (w *Writer) Blocked() bool { return w.c.head.Load()-w.blockedAt < w.step }

// WantRoom asks the reader to ring when Blocked ends.
func (w *Writer) WantRoom() { w.c.roomWanted.Store(w.blockedAt + w.step) }

// Backlog returns how many bytes are unread. The peer can change it, so it
// serves only as a hint.
func (w *Writer) Backlog() int { return int(min(w.tail-w.c.head.Load(), maxUnread)) }

// Progress returns the reader's head, as last checked.
func (w *Writer) Progress() uint64 { return w.head }

// ReadBuffer returns what the reader has given to SetBuffer, or 0.
func (w *Writer) ReadBuffer() int { return int(min(w.c.readBuffer.Load(), maxUnread)) }

// SetEnd adds bits to what the reader's End returns, and wakes the reader.
func (w *Writer) SetEnd(e End) {
	w.c.end.Or(uint32(e))
	w.wakeReader()
}
