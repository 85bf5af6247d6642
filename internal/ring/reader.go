package ring

import "encoding/binary"

// A Reader is the consuming end. One goroutine at a time may call Read,
// Drain, Waiting or Poll; the other methods are safe beside them.
type Reader struct {
	c      *Control
	source Source

	head    uint64
	tail    uint64 // the writer's, as last checked
	chunk   Chunk  // where the last read has ended,
	at      int    // and how far into it
	touched byte   // keeps Poll's load from being compiled away
}

// NewReader returns the reader of a ring that has carried nothing.
func NewReader(c *Control, s Source) Reader { return Reader{c: c, source: s} }

// Read copies waiting bytes into p and returns how many.
func (r *Reader) Read(p []byte) (done int, err error) {
	for done < len(p) {
		var next []byte
		// Behind a long backlog, the writer is in no hurry for room.
		if next, err = r.next(min(len(p)-done, max(piece, int(r.tail-r.head)/4))); next == nil {
			break
		}
		n := copy(p[done:], next)
		done += n
		r.consume(n)
	}
	return done, err
}

// Drain shows waiting bytes to drain, if there are any, and returns how many it
// took. The peer can change them meanwhile.
func (r *Reader) Drain(drain func(waiting []byte) int) (int, error) {
	next, err := r.next(MaxChunk)
	if next == nil {
		return 0, err
	}
	n := drain(next)
	r.consume(n)
	return n, nil
}

// next returns up to most of the waiting bytes. Unless that is nil, consume must follow.
func (r *Reader) next(most int) ([]byte, error) {
	if r.head == r.tail {
		tail := r.c.tail.Load()
		if tail == r.head {
			return nil, nil
		}
		if tail-r.head > maxUnread || r.c.base.Load() == r.head && !r.enter(Chunk(r.c.first.Load())) {
			return nil, ErrIndex
		}
		r.tail = tail
	}
	end := r.tail
	if cut := r.c.cut.Load(); cut != 0 { // see Writer.Cut
		if end = min(end, cut); end <= r.head {
			return nil, ErrCut
		}
	}
	if r.at == r.chunk.capacity() && !r.follow() {
		return nil, ErrIndex
	}
	if next := r.open(min(int(end-r.head), r.chunk.capacity()-r.at, most)); next != nil {
		return next, nil
	}
	return nil, ErrIndex
}

func (r *Reader) enter(c Chunk) bool {
	if !c.valid() {
		return false
	}
	r.chunk, r.at = c, 0
	return true
}

// follow moves on to the next chunk. Its link was stored before the tail that leads there.
func (r *Reader) follow() bool {
	link := r.open(linkSize)
	if link == nil {
		return false
	}
	next := Chunk(binary.NativeEndian.Uint64(link))
	r.done(linkSize)
	return r.enter(next)
}

func (r *Reader) open(size int) []byte {
	if r.chunk == Home {
		return r.c.home[r.at : r.at+size]
	}
	return r.source.Open(r.chunk, r.at, size)
}

func (r *Reader) done(n int) {
	if r.chunk != Home {
		r.source.Done(r.chunk, r.at, n)
	}
}

// consume hands the first n bytes of next back to the writer.
func (r *Reader) consume(n int) {
	r.done(n)
	r.at += n
	r.head += uint64(n)
	r.c.head.Store(r.head)
	if wanted := r.c.roomWanted.Load(); wanted != 0 && r.head >= wanted {
		r.WakeWriter()
	}
}

// WakeWriter rings if the writer waits for room.
func (r *Reader) WakeWriter() {
	if r.c.roomWanted.Load() != 0 && r.c.roomWanted.Swap(0) != 0 {
		r.source.Ring()
	}
}

// Waiting reports whether Read would return bytes or an error.
func (r *Reader) Waiting() bool { return r.head != r.tail || r.head != r.c.tail.Load() }

// Poll is Waiting for a caller that spins. It also touches the place where the
// next byte is likely to land, so that the byte's cache line crosses over while
// the writer is still moving tail, and not afterwards.
func (r *Reader) Poll() bool {
	if r.chunk == Home {
		r.touched = r.c.home[r.at%(homeSize-linkSize)]
	}
	return r.Waiting()
}

// Progress returns a value that changes with each Read. The peer can change it
// too, so it serves only as a hint.
func (r *Reader) Progress() uint64 { return r.c.head.Load() }

// End returns how the writer has ended. Load it before the Read that finds the
// ring empty, or the last bytes could be missed.
func (r *Reader) End() End { return r.c.End() }

// WantData asks the writer to ring when it next writes or ends.
func (r *Reader) WantData() { r.c.dataWanted.Store(1) }

// SetBuffer sets what the writer's ReadBuffer returns, and wakes a writer that waits.
func (r *Reader) SetBuffer(size int) {
	if r.c.readBuffer.Swap(uint32(size)) != uint32(size) { // rings for nothing count as a flood
		r.WakeWriter()
	}
}
