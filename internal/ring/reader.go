package ring

import "sync/atomic"

// A Reader is the consuming end. One goroutine at a time may call Read,
// Drain, Waiting or Poll; the other methods are safe beside them.
type Reader struct {
	c    *Control
	data []byte
	host Host

	head       uint64
	tail, base uint64 // the writer's, as last checked
	touched    byte   // keeps Poll's load from being compiled away

	near  uint64 // see OnFarRead
	onFar func()
	far   uint32 // atomic; a plain type, since a new Reader is copied
}

// NewReader returns the reader of a ring whose size, len(data), is a power of
// two above Slack.
func NewReader(c *Control, data []byte, h Host) Reader {
	return Reader{c: c, data: data, host: h, near: uint64(len(data))}
}

// OnFarRead has a read that goes past the first near bytes of the data call f,
// once between calls of TakeFarRead. It comes before the first read.
func (r *Reader) OnFarRead(near int, f func()) { r.near, r.onFar = uint64(near), f }

// TakeFarRead reports whether there has been such a read since the last call.
func (r *Reader) TakeFarRead() bool { return atomic.SwapUint32(&r.far, 0) != 0 }

// Read copies waiting bytes into p and returns how many.
func (r *Reader) Read(p []byte) (done int, err error) {
	for done < len(p) {
		var next []byte
		if next, err = r.next(piece); len(next) == 0 {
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
	next, err := r.next(directPiece)
	if len(next) == 0 {
		return 0, err
	}
	n := drain(next)
	if n > 0 {
		r.consume(n)
	}
	return n, nil
}

// next returns up to most of the waiting bytes.
func (r *Reader) next(most uint64) ([]byte, error) {
	size := uint64(len(r.data))
	if r.head == r.tail {
		tail := r.c.tail.Load()
		if tail == r.head {
			return nil, nil
		}
		if tail-r.head > size-Slack {
			return nil, ErrIndex
		}
		r.tail, r.base = tail, r.c.base.Load()
	}
	at := (r.head - r.base) & (size - 1)
	return r.data[at : at+min(r.tail-r.head, size-at, most)], nil
}

// consume hands the first n bytes of next back to the writer.
func (r *Reader) consume(n int) {
	size := uint64(len(r.data))
	at := (r.head - r.base) & (size - 1)
	if at+uint64(n) > r.near && atomic.LoadUint32(&r.far) == 0 {
		atomic.StoreUint32(&r.far, 1)
		r.onFar()
	}
	if r.c.stale.Load() != 0 {
		r.freeBehind(at, at+uint64(n))
	}
	r.head += uint64(n)
	r.c.head.Store(r.head)
	// Like TCP, wake a writer only for room that is worth its while.
	if r.c.roomWanted.Load() != 0 && r.c.tail.Load()-r.head <= size-Slack-piece {
		wake(&r.c.roomWanted, r.host)
	}
}

// freeBehind frees the pages whose last byte lay in data[from:to]. Head has
// not been published yet, so Slack keeps the writer out of them.
func (r *Reader) freeBehind(from, to uint64) {
	from, to = from&^(pageSize-1), to&^(pageSize-1)
	if from < to {
		r.host.Free(r.data[from:to])
	}
}

// Waiting reports whether Read would return bytes or an error.
func (r *Reader) Waiting() bool { return r.head != r.tail || r.head != r.c.tail.Load() }

// Poll is Waiting for a caller that spins. It also touches the place where the
// next byte is likely to land, so that the byte's cache line crosses over while
// the writer is still moving tail, and not afterwards.
func (r *Reader) Poll() bool {
	if at := (r.head - r.base) & uint64(len(r.data)-1); at < rewindEvery { // a page that is kept
		r.touched = r.data[at]
	}
	return r.Waiting()
}

// Progress returns a value that changes with each Read. The peer can change it
// too, so it serves only as a hint.
func (r *Reader) Progress() uint64 { return r.c.head.Load() }

// End returns how the writer has ended. Load it before the Read that finds the
// ring empty, or the last bytes could be missed.
func (r *Reader) End() End { return End(r.c.end.Load()) }

// WantData asks the writer to ring when it next writes or ends.
func (r *Reader) WantData() { r.c.dataWanted.Store(1) }
