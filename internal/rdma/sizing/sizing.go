// Package sizing says how RDMA links use locked memory. docs/rdma.md works the
// figures through.
package sizing

import (
	"os"
	"sync/atomic"
)

const (
	// CellSize holds a message with no payload. Each place in a send queue has one.
	CellSize = 16

	// Credits travel alone only once half a window is owed. The peer cannot use
	// them before it has taken in that message, so at most two such messages
	// are ever on their way. They, a finish and a close need no credit.
	controlReceives = 4

	// MaxWindow bounds every shape's Window.
	MaxWindow = 12

	// MaxSendSlots bounds its SendSlots.
	MaxSendSlots = 8

	// PoolSlot is the size of each buffer in a hub's two pools.
	PoolSlot = 8 << 10

	// BlocksPerStep is for how many members a hub registers memory at a time.
	BlocksPerStep = 16

	// MemberQueues and these two are guesses at what hardware drivers charge to
	// the limit for their own queues.
	MemberQueues  = 4 << 10
	privateQueues = 16 << 10
	perCompletion = 64
)

// A Shape is the buffers that a link has to itself. Its block of memory holds
// the receive slots, then the send slots, then the cells.
type Shape struct {
	Slot      uint32 // the size of a receive
	Window    uint32 // data messages that the peer may have on their way
	Receives  uint32 // 0 if they are shared
	SendSlot  uint32
	SendSlots uint32
	SendQueue uint32
	Inline    int
}

// Private is the shape of a link with a completion queue of its own.
var Private = Shape{
	Slot: 16 << 10, Window: MaxWindow, Receives: MaxWindow + controlReceives,
	SendSlot: 16 << 10, SendSlots: MaxSendSlots, SendQueue: 32, Inline: 256,
}

// ReceiveAt returns the offset of a receive slot in the block.
func (s *Shape) ReceiveAt(slot uint32) uint32 { return slot * s.Slot }

// SendAt returns the offset of a send slot.
func (s *Shape) SendAt(slot uint32) uint32 { return s.ReceiveAt(s.Receives) + slot*s.SendSlot }

// CellAt returns the offset of the cell for a place in the send queue.
func (s *Shape) CellAt(place uint64) uint32 {
	return s.SendAt(s.SendSlots) + uint32(place%uint64(s.SendQueue))*CellSize
}

// Block returns the block's size.
func (s *Shape) Block() uint32 { return s.CellAt(0) + s.SendQueue*CellSize }

// GrantStep is how many credits are worth a message of their own.
func (s *Shape) GrantStep() uint32 { return max(2, s.Window/2) }

// Pages rounds bytes up to whole pages.
func Pages(bytes uint32) uint32 {
	page := uint32(os.Getpagesize())
	return (bytes + page - 1) / page * page
}

// PrivateCost is the locked memory of a private link.
func PrivateCost() int64 { return int64(Pages(Private.Block()) + privateQueues) }

// PrivateLinks is how many private links a process may have. Tests lower it.
var PrivateLinks atomic.Int64

func init() { PrivateLinks.Store(8) }

// MayBePrivate reports whether one more link may be, beside so many. They get a
// quarter of the budget at most.
func MayBePrivate(others, limit int64) bool {
	return others < PrivateLinks.Load() && (others+1)*PrivateCost() <= limit/4
}

// A Hub is what many links share.
type Hub struct {
	Members  uint32
	Receives uint32 // shared ones at first, or 0; lost ones are replaced, up to as many again
	Sends    uint32
	Shape    Shape // of each member
}

// HubFor sizes a hub by what is left of the budget, for a device that can share
// so many receives.
func HubFor(left int64, sharedReceives int, iwarp bool) Hub {
	h, window, slot := Hub{Members: 32, Receives: 16, Sends: 8}, uint32(2), uint32(4<<10)
	switch {
	case left >= 64<<20:
		h, window = Hub{Members: 1024, Receives: 256, Sends: 128}, 4
	case left >= 4<<20:
		h = Hub{Members: 384, Receives: 128, Sends: 32}
	}
	if iwarp && window == 2 { // only other devices need a full-size probe
		slot = 2 << 10
	}
	h.Shape = Shape{Slot: slot, Window: window, Receives: window + controlReceives, SendSlot: 768, SendSlots: 1, SendQueue: 16, Inline: 64}
	if h.Receives = min(h.Receives, uint32(sharedReceives/2)); h.Receives < 16 {
		h.Receives = 0
	} else {
		h.Shape.Slot, h.Shape.Window, h.Shape.Receives, h.Shape.SendSlot = PoolSlot, MaxWindow, 0, 1792
	}
	return h
}

// Completions is as many as an error could flush at once.
func (h Hub) Completions() uint32 {
	return h.Members*(h.Shape.SendQueue+h.Shape.Receives) + 2*h.Receives
}

// Queues is the locked memory of the hub's own queues.
func (h Hub) Queues() int64 { return int64(h.Completions()) * perCompletion }

// Links returns how many links fit in a budget, on one device.
func Links(limit int64, sharedReceives int, iwarp bool) (links int64) {
	left := limit
	for ; MayBePrivate(links, limit); links++ {
		left -= PrivateCost()
	}
	for {
		h := HubFor(left, sharedReceives, iwarp)
		left -= h.Queues() + int64(Pages(h.Receives*PoolSlot)+Pages(h.Sends*PoolSlot))
		for member := range h.Members {
			if left -= MemberQueues; member%BlocksPerStep == 0 {
				left -= int64(Pages(BlocksPerStep * h.Shape.Block()))
			}
			if left < 0 {
				return links
			}
			links++
		}
	}
}
