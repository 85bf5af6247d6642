// Package link is the data path's interface: the Link that a transport supplies
// to package stream, and the transports' names.
package link

import (
	"cmp"
	"errors"
	"os"
	"sync/atomic"
	"time"

	"github.com/l5net/l5/internal/ledger"
)

// Dir is a direction of a link, as seen from this end.
type Dir uint8

// The two directions.
const (
	Read Dir = iota
	Write
)

// A Link moves one connection's bytes and never blocks. Package stream turns
// it into a net.Conn.
//
// One call at a time runs in each direction; CloseWrite counts as Write. Close
// runs alone and last.
type Link interface {
	// Attach is called once, first. wake does not block, and wakes a caller
	// that sleeps in a direction for which the link has no Bell.
	Attach(wake func(Dir)) Profile

	// TryRead copies out waiting bytes. With none it returns 0 and nil, or how
	// the stream ended: io.EOF, ErrReset, or the fault that broke the link.
	TryRead(p []byte) (int, error)

	// TryWrite takes as much of p as fits. It returns syscall.EPIPE or
	// ErrReset once the peer is known to read no more, also for an empty p.
	//
	// It returns ErrInFlight if it has taken all of p, but the bytes would not
	// yet outlive this process. The caller then waits, and tries an empty p.
	TryWrite(p []byte) (int, error)

	// Room returns how many bytes a raw write can be offered now: 0, or MinRoom
	// at least. It may be 0 though the link is Ready, but not once writes fail.
	Room() int

	// Push is TryWrite for bytes that cannot be given back. It takes Room and
	// Overshoot together. After ErrInFlight, the wait is only for the device.
	Push(p []byte) (int, error)

	// Ready reports whether a try in direction d would move bytes or fail.
	// Polling calls it in a loop. It only loads memory on shared memory, but
	// can make a system call on RDMA, and always makes one on a Unix socket.
	Ready(d Dir) bool

	// Arm asks for one ring of the bell when d becomes ready. The caller
	// checks Ready afterwards, since d may have become ready before.
	Arm(d Dir)

	// SetBuffer sets this end's buffer in direction d to a size from 1 to MaxDepth.
	// Both ends' sizes make that direction's Depth. It may run beside any call but
	// Close, and does not wait for one.
	SetBuffer(d Dir, size int)

	// Abandon says that a write gave up after TryWrite had taken some of it.
	Abandon()

	// CloseWrite ends the outgoing stream behind the bytes already taken. It may wait as Close does,
	// and fails if those bytes would then still not outlive this process.
	CloseWrite() error

	// Close frees the link, and may wait a bounded time for the peer's device
	// but never for its application. The peer can still read what was written. It
	// then sees a reset if abort is set or incoming bytes were left unread, and as on
	// TCP may get no more than a receive buffer's worth before it.
	Close(abort bool)
}

const (
	// MaxDepth exceeds the 3.7 MiB that TCP buffers on loopback. Programs that write
	// before they read depend on that.
	MaxDepth = 4032 << 10

	// unsetBuffer is the size of the other end's buffer, once one end has set its own.
	unsetBuffer = 64 << 10
)

// Depth returns how many bytes may be unread before a write waits, for the sizes
// that the two ends have set. 0 is a size that is not set.
func Depth(writeBuffer, readBuffer int) int {
	if writeBuffer == 0 && readBuffer == 0 {
		return MaxDepth
	}
	return min(max(cmp.Or(writeBuffer, unsetBuffer)+cmp.Or(readBuffer, unsetBuffer), MinRoom), MaxDepth)
}

// A Profile is what package stream must know of a link beyond its methods.
type Profile struct {
	Bells      [2]Bell // by Dir; nil for one that wake rings
	NoPolling  bool    // Ready costs as much as a try, so a call sleeps at once
	IgnoresTCP bool    // the link works on if the TCP connection is closed first
	ReadsTCP   bool    // the link sends bytes there, and itself reports any others

	// Woke, unless it is nil, is set when the link has had to wake the peer. A wait clears it.
	Woke *atomic.Bool
}

// A Bell is where a call sleeps. It rings when a direction that was armed
// becomes ready, or the peer dies. One call at a time waits at it.
type Bell interface {
	// Wait calls done, and again after each ring, until it returns true or the
	// deadline passes. It may return early. done has the type that a
	// syscall.RawConn takes.
	Wait(done func(uintptr) bool)

	// SetDeadline takes a mono reading, or 0 for none. It comes before each
	// Wait, and with LongAgo it ends a Wait that has begun.
	SetDeadline(at time.Duration)

	// Check notices the peer's death, for a call that does not get to Wait.
	Check()
}

// LongAgo stands for every deadline before the process began.
const LongAgo = 1

// MinRoom is about the least that a socket can be made to take, and one stands in
// for the link in a raw write.
const MinRoom = 8 << 10

// Overshoot is how much more than it allows one sendfile can put into that socket:
// all the pages that one of the kernel's buffers can refer to.
var Overshoot = 17 * os.Getpagesize()

// A Direct is a Link that can show its own memory, which spares a copy. The peer
// can see and change that memory, so it is shown only to the kernel and to other
// links. A callback must not block. It returns how many bytes it used, and is
// not called when the try would have returned 0.
type Direct interface {
	// TryFill is TryWrite with the bytes put in place by fill.
	TryFill(fill func(space []byte) int) (int, error)

	// TryDrain is TryRead with the bytes taken in place by drain.
	TryDrain(drain func(waiting []byte) int) (int, error)
}

// A Queuer is a Link whose TryWrite can return ErrInFlight.
type Queuer interface {
	// TryQueue is TryWrite without that wait.
	TryQueue(p []byte) (int, error)

	// TryConfirm begins the wait for all that was queued. It is an empty TryWrite, but
	// fails only if those bytes may not have arrived.
	TryConfirm() error
}

// A Listed is a Link whose waiting bytes "l5 ss" can count.
type Listed interface {
	// List is called once, after Attach, and says where they are. The link may keep
	// e's LinkGauges until its Close.
	List(e *ledger.Entry) ledger.Path
}

// ErrReset says that the peer aborted the connection. A link repeats it;
// package stream reports it once, as TCP does.
var ErrReset = errors.New("l5net: link reset")

// ErrLost is wrapped by the error of a link that ended with no proof that the
// stream is whole. Unlike ErrReset it is never followed by EOF.
var ErrLost = errors.New("l5net: the link was lost")

// ErrInFlight is not a failure: see Link.TryWrite.
var ErrInFlight = errors.New("l5net: bytes are in flight")

// ErrCorrupt is wrapped by the error of a link whose peer broke the rules.
var ErrCorrupt = errors.New("l5net: the peer corrupted the connection")
