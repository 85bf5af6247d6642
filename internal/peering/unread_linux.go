package peering

import (
	"cmp"
	"errors"
	"io"

	"github.com/l5net/l5/internal/ledger"
	"github.com/l5net/l5/internal/ring"
	"github.com/l5net/l5/internal/wire"
)

// controlsAt is where a record has them.
const controlsAt = 256

// ErrNoSlot is for a path that leads outside the table.
var ErrNoSlot = errors.New("no such slot")

// Path returns what Unread needs.
func (s *Slot) Path() ledger.Path {
	return ledger.Path{Source: ledger.Rings, FD: s.file, Slot: s.index, End: uint8(s.end)}
}

// Unread returns the bytes that wait in a slot's rings, for a third process that has opened
// the peering's file, which is of that size. It trusts neither the file nor the path.
func Unread(file io.ReaderAt, size int64, p ledger.Path) (incoming, outgoing uint64, err error) {
	e := end(p.End)
	if e > listener || p.Slot < 0 || p.Slot >= slotsIn(size) {
		return 0, 0, ErrNoSlot
	}
	controls := int64(recordEnd(p.Slot) - recordSize + controlsAt)
	incoming, inErr := ring.Unread(file, controls+int64(e.other())*ring.ControlSize)
	outgoing, outErr := ring.Unread(file, controls+int64(e)*ring.ControlSize)
	return incoming, outgoing, cmp.Or(inErr, outErr)
}

// slotsIn keeps Unread out of the pools of a file that Offer has made smaller.
func slotsIn(size int64) int {
	for g := (wire.Segment{RingSize: RingSize, Slots: MaxSlots}); g.Slots > 0; g.Slots /= 2 {
		if fileSize(g) == size {
			return int(g.Slots)
		}
	}
	return MaxSlots
}
