package ring

import (
	"errors"
	"os"
	"sync/atomic"
)

const (
	// ControlSize is the size of a Control in shared memory.
	ControlSize = 3 * line

	// Slack is the part of a ring that is never filled. It is at least one
	// page on every architecture, so that a reader can give a page back to the
	// system while the writer is still kept out of it.
	Slack = 64 << 10

	// line keeps fields with different writers apart. It is two cache lines,
	// because x86 processors fetch lines in pairs.
	line = 128

	// piece is how much one end copies before it moves its index, so that the
	// other copies at the same time.
	piece = 32 << 10

	// directPiece is a piece for Fill and Drain, whose callers make a system call.
	directPiece = 128 << 10

	// rewindEvery is how far the writer goes between looks for an empty ring.
	rewindEvery = 4 << 10
)

var pageSize = uint64(os.Getpagesize())

// ErrIndex reports an index that an honest peer cannot have stored.
var ErrIndex = errors.New("impossible ring index")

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
	tail atomic.Uint64 // stored by the writer
	base atomic.Uint64 // stored by the writer
	_    [line - 16]byte

	head atomic.Uint64 // stored by the reader
	_    [line - 8]byte

	// These change rarely, so both ends keep the line cached.
	end        atomic.Uint32 // stored by the writer
	dataWanted atomic.Uint32 // set by the reader, cleared by the writer
	roomWanted atomic.Uint32 // set by the writer, cleared by the reader
	stale      atomic.Uint32 // stored by the writer: free pages as you read them
	_          [line - 16]byte
}

// A Host does for a ring what takes a system call.
type Host interface {
	// Ring wakes the peer.
	Ring()
	// Free gives b, which is whole pages, back to the system.
	Free(b []byte)
}

// wake rings if the peer asked through wanted.
func wake(wanted *atomic.Uint32, h Host) {
	if wanted.Load() != 0 && wanted.Swap(0) != 0 {
		h.Ring()
	}
}
