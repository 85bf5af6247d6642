package ring

// A Reader is the consuming end. One goroutine at a time may call Read or
// Waiting; the other methods are safe beside them.
type Reader struct {
	c    *Control
	data []byte
	host Host

	head       uint64
	tail, base uint64 // the writer's, as last checked
}

// NewReader returns the reader of a ring whose size, len(data), is a power of
// two above Slack.
func NewReader(c *Control, data []byte, h Host) Reader {
	return Reader{c: c, data: data, host: h}
}

// Read copies waiting bytes into p and returns how many.
func (r *Reader) Read(p []byte) (int, error) {
	size := uint64(len(r.data))
	done := 0
	for done < len(p) {
		if r.head == r.tail {
			tail := r.c.tail.Load()
			if tail == r.head {
				break
			}
			if tail-r.head > size-Slack {
				return done, ErrIndex
			}
			r.tail, r.base = tail, r.c.base.Load()
		}
		at := (r.head - r.base) & (size - 1)
		end := at + min(r.tail-r.head, size-at, piece)
		n := copy(p[done:], r.data[at:end])
		done += n
		r.head += uint64(n)
		if r.c.stale.Load() != 0 {
			r.freeBehind(at, at+uint64(n))
		}
		r.c.head.Store(r.head)
		// Like TCP, wake a writer only for room that is worth its while.
		if r.c.roomWanted.Load() != 0 && r.c.tail.Load()-r.head <= size-Slack-piece {
			wake(&r.c.roomWanted, r.host)
		}
	}
	return done, nil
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

// Progress returns a value that changes with each Read. The peer can change it
// too, so it serves only as a hint.
func (r *Reader) Progress() uint64 { return r.c.head.Load() }

// End returns how the writer has ended. Load it before the Read that finds the
// ring empty, or the last bytes could be missed.
func (r *Reader) End() End { return End(r.c.end.Load()) }

// WantData asks the writer to ring when it next writes or ends.
func (r *Reader) WantData() { r.c.dataWanted.Store(1) }
