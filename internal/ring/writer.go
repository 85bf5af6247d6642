package ring

// A Writer is the producing end. One goroutine at a time may use it, except
// that Free, Backlog and WantRoom are safe beside Trim.
type Writer struct {
	c    *Control
	data []byte
	host Host

	tail, base uint64
	head       uint64 // the reader's, as last checked
	looked     uint64 // tail at the last look for an empty ring
	reach      uint64 // the furthest offset written since the last Mark or Trim
	spread     uint64 // how many bytes of data were backed by memory at that time
	stale      bool   // the private copy of c.stale
}

// NewWriter returns the writer of a ring whose size, len(data), is a power of
// two above Slack.
func NewWriter(c *Control, data []byte, h Host) Writer {
	return Writer{c: c, data: data, host: h}
}

// Inherit says that an earlier ring has left the first spread bytes of the data
// backed by memory. It comes before the first write.
func (w *Writer) Inherit(spread int) { w.spread = uint64(spread) }

// Write copies as much of p as fits and returns how much.
func (w *Writer) Write(p []byte) (done int, err error) {
	err = w.begin(len(p))
	for err == nil && done < len(p) {
		var space []byte
		if space, err = w.space(piece); len(space) == 0 {
			break
		}
		n := copy(space, p[done:])
		done += n
		w.publish(n)
	}
	return done, err
}

// Fill lets fill write straight into the ring, if there is room, and returns
// how much it wrote.
func (w *Writer) Fill(fill func(space []byte) int) (int, error) {
	if err := w.begin(directPiece); err != nil {
		return 0, err
	}
	space, err := w.space(directPiece)
	if len(space) == 0 {
		return 0, err
	}
	n := fill(space)
	if n > 0 {
		w.publish(n)
	}
	return n, nil
}

// begin prepares for a write of size bytes.
func (w *Writer) begin(size int) error {
	if w.stale {
		w.stale = false
		w.c.stale.Store(0)
	}
	if w.tail-w.looked+uint64(size) > rewindEvery {
		return w.rewind()
	}
	return nil
}

// space returns up to most of the free bytes that come next.
func (w *Writer) space(most uint64) ([]byte, error) {
	if w.room() == 0 {
		if err := w.loadHead(); err != nil {
			return nil, err
		}
	}
	size := uint64(len(w.data))
	at := (w.tail - w.base) & (size - 1)
	return w.data[at : at+min(w.room(), size-at, most)], nil
}

// publish hands the first n bytes of space to the reader.
func (w *Writer) publish(n int) {
	w.reach = max(w.reach, (w.tail-w.base)&uint64(len(w.data)-1)+uint64(n))
	w.tail += uint64(n)
	w.c.tail.Store(w.tail)
	wake(&w.c.dataWanted, w.host)
}

func (w *Writer) room() uint64 { return uint64(len(w.data)) - Slack - (w.tail - w.head) }

func (w *Writer) loadHead() error {
	head := w.c.head.Load()
	if head-w.head > w.tail-w.head {
		return ErrIndex
	}
	w.head = head
	return nil
}

// rewind moves the next byte to offset 0 if the ring is empty.
func (w *Writer) rewind() error {
	w.looked = w.tail
	err := w.loadHead()
	if err == nil && w.head == w.tail && w.base != w.tail {
		w.base = w.tail
		w.c.base.Store(w.base)
	}
	return err
}

// Free returns how many bytes Write would take. It is the whole ring if Write
// would return an error for the reader's index, so that a sleeper wakes to see it.
func (w *Writer) Free() int {
	capacity := uint64(len(w.data)) - Slack
	if unread := w.tail - w.c.head.Load(); unread <= capacity {
		return int(capacity - unread)
	}
	return int(capacity)
}

// Backlog returns how many bytes are unread. The peer can change it, so it
// serves only as a hint.
func (w *Writer) Backlog() int { return int(min(w.tail-w.c.head.Load(), uint64(len(w.data)))) }

// WantRoom asks the reader to ring once it has made some room.
func (w *Writer) WantRoom() { w.c.roomWanted.Store(1) }

// Spread returns how many bytes of the ring may be backed by memory.
func (w *Writer) Spread() int { return int(max(w.spread, w.reach)) }

// Reach returns how far into the ring the writes since the last Mark or Trim
// have gone.
func (w *Writer) Reach() int { return int(w.reach) }

// Mark starts Reach again from zero.
func (w *Writer) Mark() {
	w.spread, w.reach = max(w.spread, w.reach), 0
	// Have the next write look, or a trickle would linger where a burst ended.
	w.looked = w.tail - rewindEvery
}

// Trim frees the pages that hold no unread byte, and has the reader free the
// others as it passes them. An empty ring keeps its first page.
func (w *Writer) Trim() {
	if w.rewind() != nil {
		return // the next Write reports it
	}
	size := uint64(len(w.data))
	w.spread, w.reach = w.tail-w.head, 0
	if w.spread == 0 {
		w.free(pageSize, size)
		return
	}
	w.stale = true
	w.c.stale.Store(1)
	head, tail := (w.head-w.base)&(size-1), (w.tail-w.base)&(size-1)
	if head < tail {
		w.free(0, head)
		head = size
	}
	w.free(tail, head)
}

// free frees the whole pages inside data[from:to].
func (w *Writer) free(from, to uint64) {
	from, to = (from+pageSize-1)&^(pageSize-1), to&^(pageSize-1)
	if from < to {
		w.host.Free(w.data[from:to])
	}
}

// SetEnd adds bits to what the reader's End returns, and wakes the reader.
func (w *Writer) SetEnd(e End) {
	w.c.end.Or(uint32(e))
	wake(&w.c.dataWanted, w.host)
}
