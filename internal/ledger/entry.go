package ledger

import (
	"net/netip"
	"sync/atomic"
)

// An Entry is the place of one connection or listener. One that has found no room
// in the ledger has the same methods, and they store nothing.
type Entry struct {
	record     *record // nil if it is unlisted
	generation uint64  // 0 unless it is open
	index      uint32
}

// A Gauge is one of an entry's numbers. Its owner has a lock for it, so the stores are plain.
// It must be dropped before the entry's Close. The zero Gauge stores nothing.
type Gauge struct{ shown *uint64 }

// Add adds n.
func (g Gauge) Add(n int) {
	if g.shown != nil {
		*g.shown += uint64(n)
	}
}

// Set replaces the number.
func (g Gauge) Set(n int) {
	if g.shown != nil {
		*g.shown = uint64(n)
	}
}

// StreamGauges returns those for the bytes that the link has given and taken, and for
// those of the former that the application has only peeked at.
func (e *Entry) StreamGauges() (read, written, held Gauge) {
	if r := e.record; r != nil {
		return Gauge{&r.read}, Gauge{&r.written}, Gauge{&r.held}
	}
	return read, written, held
}

// LinkGauges returns those of a link whose Source is Gauges: the bytes that have arrived
// and are unread, and those that it has taken and that have not arrived.
func (e *Entry) LinkGauges() (unread, unacked Gauge) {
	if r := e.record; r != nil {
		return Gauge{&r.unread}, Gauge{&r.unacked}
	}
	return unread, unacked
}

// Show lets readers see an open entry.
func (e *Entry) Show(c Connection) {
	if r := e.record; r != nil {
		r.kind, r.transport, r.local, r.remote = connection, c.Transport, pack(c.Local), pack(c.Remote)
		r.source, r.fd, r.slot, r.end = c.Source, int32(c.FD), uint32(c.Slot), c.End
		r.devicePort = uint32(c.DevicePort)
		copy(r.device[:], c.Device)
		atomic.StoreUint64(&r.generation, e.generation)
	}
}

// Hide undoes Show. It comes before the descriptor or the slot of the entry's Path is given up.
func (e *Entry) Hide() {
	if r := e.record; r != nil {
		atomic.StoreUint64(&r.generation, 0)
	}
}

// Listen returns the open entry of a listener. off says that it upgrades nothing,
// whatever SetOff says.
func Listen(address netip.AddrPort, off bool) *Entry {
	e := new(Entry)
	if !address.IsValid() {
		return e
	}
	if e.Open(); e.record != nil {
		e.record.kind, e.record.local, e.record.off = listener, pack(address), word(off)
		atomic.StoreUint64(&e.record.generation, e.generation)
	}
	return e
}

func word(set bool) uint32 {
	if set {
		return 1
	}
	return 0
}
