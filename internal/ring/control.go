package ring

import (
	"errors"
	"sync/atomic"
)

const (
	// ControlSize is the size of a Control in shared memory.
	ControlSize = 3*line + homeSize

	// homeSize fits most requests' headers. Less has a writer look at head too often,
	// and more adds to every idle connection.
	homeSize = 1 << 10

	// line keeps fields with different writers apart. It is two cache lines,
	// because x86 processors fetch lines in pairs.
	line = 128

	// piece is how much one end copies before it moves its index, so that the
	// other copies at the same time.
	piece = 32 << 10

	// maxUnread is far more than any writer lets gather.
	maxUnread = 64 << 20
)

var (
	// ErrIndex reports an index or a chunk that an honest peer cannot have stored.
	ErrIndex = errors.New("impossible ring index")

	// ErrCut says that the writer has taken back the rest of the bytes.
	ErrCut = errors.New("the ring was cut short")
)

// End says how the writer has ended. Bits are only ever added.
type End uint32

// The bits of an End.
const (
	Finished End = 1 << iota // no bytes follow
	Closed                   // and it reads no more from the opposite ring
	Aborted                  // and it reset the connection
)

// Control is the shared state of one ring. Its layout is part of the protocol.
type Control struct {
	tail  atomic.Uint64 // stored by the writer, like the next two
	base  atomic.Uint64
	first atomic.Uint64
	_     [line - 24]byte

	head atomic.Uint64 // stored by the reader
	_    [line - 8]byte

	// These change rarely, so both ends keep the line cached.
	end        atomic.Uint32 // stored by the writer
	dataWanted atomic.Uint32 // set by the reader, cleared by the writer
	roomWanted atomic.Uint64 // a head: set by the writer, cleared by the reader that gets there
	cut        atomic.Uint64 // stored by the writer: where the stream breaks off, or 0
	readBuffer atomic.Uint32 // stored by the reader
	_          [line - 28]byte

	home [homeSize]byte
}

// End returns how the writer has ended.
func (c *Control) End() End { return End(c.end.Load()) }

// Drained reports whether the reader has had all that it will get. The peer can make it lie.
func (c *Control) Drained() bool {
	head, cut := c.head.Load(), c.cut.Load()
	return head == c.tail.Load() || cut != 0 && head >= cut
}
