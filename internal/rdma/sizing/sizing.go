// Package sizing says how RDMA links use locked memory. docs/rdma.md works the
// figures through.
package sizing

import (
	"os"
	"sync/atomic"
)

const (
	// ControlSize is the size of a control buffer, which holds a message with no
	// payload. Each place in a send queue has one.
	ControlSize = 16

	// Credits travel alone only once half a window is owed. The peer cannot use
	// them before it has taken in that message, so at most two such messages
	// are ever on their way. They, a finish and a close need no credit.
	controlReceives = 4

	// MaxWindow bounds every shape's Window.
	MaxWindow = 12

	// MaxSendBuffers bounds its SendBuffers.
	MaxSendBuffers = 8

	// PoolBufferSize is the size of each buffer in a shared queue's send and receive pools.
	PoolBufferSize = 8 << 10

	// BlocksPerStep is for how many members a shared queue registers memory at a time.
	BlocksPerStep = 16

	// MemberOverhead and these two are guesses at what hardware drivers charge to
	// the limit for their own queues.
	MemberOverhead  = 4 << 10
	privateOverhead = 16 << 10
	perCompletion   = 64
)

// A Shape is the buffers that a link has to itself. Its block of memory holds
// the receive buffers, then the send buffers, then the control buffers.
type Shape struct {
	ReceiveSize uint32 // of each receive buffer
	Window      uint32 // data messages that the peer may have on their way
	Receives    uint32 // 0 if they are shared
	SendSize    uint32
	SendBuffers uint32
	SendQueue   uint32
	Inline      int
}

// Private is the shape of a link with a completion queue of its own.
var Private = Shape{
	ReceiveSize: 16 << 10, Window: MaxWindow, Receives: MaxWindow + controlReceives,
	SendSize: 16 << 10, SendBuffers: MaxSendBuffers, SendQueue: 32, Inline: 256,
}

// ReceiveAt returns the offset of a receive buffer in the block.
func (s *Shape) ReceiveAt(index uint32) uint32 { return index * s.ReceiveSize }

// SendAt returns the offset of a send buffer.
func (s *Shape) SendAt(index uint32) uint32 { return s.ReceiveAt(s.Receives) + index*s.SendSize }

// ControlAt returns the offset of the control buffer for a place in the send queue.
func (s *Shape) ControlAt(place uint64) uint32 {
	return s.SendAt(s.SendBuffers) + uint32(place%uint64(s.SendQueue))*ControlSize
}

// Block returns the block's size.
func (s *Shape) Block() uint32 { return s.ControlAt(0) + s.SendQueue*ControlSize }

// GrantStep is how many credits are worth a message of their own.
func (s *Shape) GrantStep() uint32 { return max(2, s.Window/2) }

// Pages rounds bytes up to whole pages.
func Pages(bytes uint32) uint32 {
	page := uint32(os.Getpagesize())
	return (bytes + page - 1) / page * page
}

// PrivateCost is the locked memory of a private link.
func PrivateCost() int64 { return int64(Pages(Private.Block()) + privateOverhead) }

// PrivateLinks is how many private links a process may have. Tests lower it.
var PrivateLinks atomic.Int64

func init() { PrivateLinks.Store(8) }

// MayBePrivate reports whether one more link may be private, beside so many others.
// Together they get a quarter of the budget at most.
func MayBePrivate(others, limit int64) bool {
	return others < PrivateLinks.Load() && (others+1)*PrivateCost() <= limit/4
}

// Shared is the size of a shared queue.
type Shared struct {
	Members  uint32
	Receives uint32 // shared ones at first, or 0; lost ones are replaced, up to as many again
	Sends    uint32
	Shape    Shape // of each member
}

// SharedFor sizes a shared queue by what is left of the budget, for a device that can share
// so many receives.
func SharedFor(left int64, sharedReceives int, iwarp bool) Shared {
	q, window, receiveSize := Shared{Members: 32, Receives: 16, Sends: 8}, uint32(2), uint32(4<<10)
	switch {
	case left >= 64<<20:
		q, window = Shared{Members: 1024, Receives: 256, Sends: 128}, 4
	case left >= 4<<20:
		q = Shared{Members: 384, Receives: 128, Sends: 32}
	}
	if iwarp && window == 2 { // only other devices need a full-size probe
		receiveSize = 2 << 10
	}
	q.Shape = Shape{ReceiveSize: receiveSize, Window: window, Receives: window + controlReceives, SendSize: 768, SendBuffers: 1, SendQueue: 16, Inline: 64}
	if q.Receives = min(q.Receives, uint32(sharedReceives/2)); q.Receives < 16 {
		q.Receives = 0
	} else {
		q.Shape.ReceiveSize, q.Shape.Window, q.Shape.Receives, q.Shape.SendSize = PoolBufferSize, MaxWindow, 0, 1792
	}
	return q
}

// Completions is as many as an error could flush at once.
func (q Shared) Completions() uint32 {
	return q.Members*(q.Shape.SendQueue+q.Shape.Receives) + 2*q.Receives
}

// Overhead is the locked memory of the completion queue itself.
func (q Shared) Overhead() int64 { return int64(q.Completions()) * perCompletion }

// Links returns how many links fit in a budget, on one device.
func Links(limit int64, sharedReceives int, iwarp bool) (links int64) {
	left := limit
	for ; MayBePrivate(links, limit); links++ {
		left -= PrivateCost()
	}
	for {
		q := SharedFor(left, sharedReceives, iwarp)
		left -= q.Overhead() + int64(Pages(q.Receives*PoolBufferSize)+Pages(q.Sends*PoolBufferSize))
		for member := range q.Members {
			if left -= MemberOverhead; member%BlocksPerStep == 0 {
				left -= int64(Pages(BlocksPerStep * q.Shape.Block()))
			}
			if left < 0 {
				return links
			}
			links++
		}
	}
}
