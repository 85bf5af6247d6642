package rdmaconn

import (
	"fmt"
	"os"

	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/wire"
)

const (
	// window is how many data messages a peer may have on their way to us.
	window = 12

	// Credits travel alone only once half a window is owed. The peer cannot
	// use them before it has taken in that message, so at most two such
	// messages are ever on their way. They, a finish and a close need no credit.
	grantStep    = window / 2
	receiveSlots = window + 4

	sendSlots = 8

	// Each place in the send queue has a cell for a message with no payload.
	// Data leaves controlRoom places free for those.
	sendQueue   = 32
	controlRoom = 8
	cellSize    = wire.EndSize

	minSlot = wire.ProbeSize
	maxSlot = 16 << 10

	// queueOverhead is a guess at the locked memory of a queue pair and its
	// completion queue, which hardware drivers charge to the same limit.
	queueOverhead = 16 << 10

	wantInline = 256

	// backlogLimit, with the slots, is what a peer can write ahead of Read.
	backlogLimit = 4 << 20
)

// A shape is the size of a link's slots. Its memory holds the receive slots,
// then the send slots, then the cells.
type shape uint32

func (s shape) receiveSlot(i uint32) uint32 { return i * uint32(s) }
func (s shape) sendSlot(i uint32) uint32    { return (receiveSlots + i) * uint32(s) }
func (s shape) cell(place uint64) uint32 {
	return s.sendSlot(sendSlots) + uint32(place%sendQueue)*cellSize
}

func (s shape) memory() int {
	page := os.Getpagesize()
	return (int(s.cell(0)) + sendQueue*cellSize + page - 1) / page * page
}

func (s shape) cost() int64 { return int64(s.memory() + queueOverhead) }

// reserve claims a link's locked memory. Slots shrink as the budget runs low,
// so that it holds several times as many connections as at full size.
func reserve() (shape, error) {
	if err := budget.RingBytes.Take(0); err != nil { // it counts backlogs too
		return 0, err
	}
	const share = 8 // of what is left, for one link
	s := shape(maxSlot)
	for s > minSlot && s.cost() > budget.Locked.Left()/share {
		s /= 2
	}
	return s, budget.Locked.Take(s.cost())
}

// release undoes reserve. The zero shape has reserved nothing.
func (s shape) release() {
	if s != 0 {
		budget.Locked.Add(-s.cost())
	}
}

func (c *conn) greeting(secret wire.Secret) []byte {
	return wire.Greeting{Version: wire.Version, Relays: c.relays, Window: window, SlotSize: uint32(c.shape), Secret: secret}.Append(nil)
}

// parseGreeting returns a peer's greeting if a link can be built on it.
func parseGreeting(data []byte) (wire.Greeting, error) {
	g, err := wire.ParseGreeting(data)
	switch {
	case err != nil:
		return g, link.ErrPlainPeer.With("another RDMA program has that port")
	case g.Version < wire.MinVersion:
		return g, link.ErrVersion.With(fmt.Sprintf("version %d is too old", g.Version))
	case g.Window == 0 || g.SlotSize < minSlot:
		return g, link.ErrHandshake.With(fmt.Sprintf("%d receives of %d bytes are too few", g.Window, g.SlotSize))
	}
	return g, nil
}
