package ring

const (
	// Unit divides the offset and the size of every chunk but home.
	Unit = 4 << 10

	// MaxChunk is the largest size. It is worth a system call in Fill or Drain.
	MaxChunk = 32 * Unit

	// MaxPiece is the most bytes that one holds.
	MaxPiece = MaxChunk - linkSize

	// linkSize is a cache line, so that aligned copies stay aligned in the next chunk.
	// The link is its first word.
	linkSize = 64
)

// A Chunk names a piece of the writer's memory: its offset plus its number of units.
type Chunk uint64

// Home is the chunk inside the Control.
const Home Chunk = 0

// ChunkAt returns the chunk with that offset and size.
func ChunkAt(offset int64, size int) Chunk { return Chunk(offset) | Chunk(size/Unit) }

// Offset returns where a chunk other than Home starts.
func (c Chunk) Offset() int64 { return int64(c &^ (Unit - 1)) }

// Size returns its size, the link included.
func (c Chunk) Size() int {
	if c == Home {
		return homeSize
	}
	return int(c%Unit) * Unit
}

// capacity is also the offset of the link.
func (c Chunk) capacity() int { return c.Size() - linkSize }

func (c Chunk) valid() bool { return c.Size() > 0 && c.Size() <= MaxChunk && c.Offset() >= 0 }

// A Supply does for a Writer what takes a lock or a system call.
type Supply interface {
	// Ring wakes the peer.
	Ring()

	// Take returns a chunk and its memory, or nil. It has about size bytes, which
	// is MaxChunk at most, or fewer if memory is short.
	Take(size int) (Chunk, []byte)

	// Plentiful reports whether memory may be spent on speed.
	Plentiful() bool

	// Put takes a chunk back, but for the pages of its first keep bytes. It returns
	// the chunk that those make, if there are any.
	Put(c Chunk, keep int) Chunk
}

// A Source does the same for a Reader.
type Source interface {
	// Ring wakes the peer.
	Ring()

	// Open returns size bytes from offset at of a chunk, or nil if the writer has no
	// such chunk. Otherwise Done comes next.
	Open(c Chunk, at, size int) []byte

	// Done says that n of them were read. The writer cannot use them again yet.
	Done(c Chunk, at, n int)
}
