package peering

import (
	"encoding/binary"
	"math/bits"
	"net/netip"
	"sync/atomic"

	"github.com/l5net/l5/internal/ring"
	"github.com/l5net/l5/internal/wire"
)

// The layout of these types is part of the protocol. Fields with different
// writers are 128 bytes apart, as in a ring.Control.

const (
	// MaxSlots is how many connections a peering can carry.
	MaxSlots = 64 * 64

	headerSize = 4 << 10
	recordSize = 3 << 10

	// tableStep is whole pages on every architecture. The table's size is a multiple
	// of it, and so is the part that may be touched.
	tableStep = 64 << 10
)

// An end is also the index of the ring that it writes.
type end uint8

const (
	dialer end = iota
	listener
)

func (e end) other() end { return 1 - e }

type header struct {
	retired atomic.Uint32 // by the listener: announce nothing more
	alone   atomic.Uint32 // by the listener: no other gets this address's connections
	_       [120]byte

	announced bitmap // by the dialer: the slots that are worth a look
	inboxes   [2]inbox
}

// An inbox is where an end learns which of its slots the peer has rung.
type inbox struct {
	asleep atomic.Uint32 // set by its owner, cleared by the peer as it sends a byte
	_      [124]byte
	rung   bitmap
}

// The bits of a record's state. The rest counts the slot's uses, so that a claim
// cannot hit a later announcement than the one that it has checked.
const (
	dialerHolds uint64 = 1 << iota
	listenerHolds
	announced
	claimed
	declined
	needsHello // only a hello that names the peering may lead to a claim
	waiting    // the dialer sleeps, and wants a ring with the answer
	ahead      // no Accept was waiting for the connection
	dialerParks
	listenerParks

	oneUse = 1 << 16
)

func (e end) holds() uint64 { return dialerHolds << e }
func (e end) parks() uint64 { return dialerParks << e }

type record struct {
	state     atomic.Uint64
	addresses [5]atomic.Uint64 // see pack
	mark      atomic.Uint32    // by the listener, before its claim
	_         [76]byte
	reason    [128]byte       // a length, and then the body of a decline
	controls  [2]ring.Control // by the end that writes
}

// packed is a connection's addresses: the two ports, and then each IP in 16 bytes.
type packed [5]uint64

func pack(k wire.Knock) packed {
	source, target, order := k.Source.Addr().As16(), k.Target.Addr().As16(), binary.BigEndian
	return packed{
		uint64(k.Source.Port())<<16 | uint64(k.Target.Port()),
		order.Uint64(source[:]), order.Uint64(source[8:]), order.Uint64(target[:]), order.Uint64(target[8:]),
	}
}

func (r *record) names(addresses packed) bool {
	for i, word := range addresses {
		if r.addresses[i].Load() != word {
			return false
		}
	}
	return true
}

func (r *record) unpack() wire.Knock {
	ports := r.addresses[0].Load()
	address := func(at int, port uint16) netip.AddrPort {
		var ip [16]byte
		binary.BigEndian.PutUint64(ip[:], r.addresses[at].Load())
		binary.BigEndian.PutUint64(ip[8:], r.addresses[at+1].Load())
		return netip.AddrPortFrom(netip.AddrFrom16(ip).Unmap(), port)
	}
	return wire.Knock{Source: address(1, uint16(ports>>16)), Target: address(3, uint16(ports))}
}

// A bitmap has a bit for each slot, and a summary bit for each word that may have one.
type bitmap struct {
	summary atomic.Uint64
	words   [64]atomic.Uint64
	_       [120]byte
}

func (b *bitmap) set(i int) {
	b.words[i/64].Or(1 << (i % 64))
	if bit := uint64(1) << (i / 64); b.summary.Load()&bit == 0 {
		b.summary.Or(bit)
	}
}

// clear must not run beside set.
func (b *bitmap) clear(i int) {
	if bit := uint64(1) << (i % 64); b.words[i/64].And(^bit) == bit {
		b.summary.And(^(1 << (i / 64)))
	}
}

// each calls f for each bit that read finds. read is a load, or a swap with 0.
func (b *bitmap) each(read func(*atomic.Uint64) uint64, f func(i int)) {
	for summary := read(&b.summary); summary != 0; summary &= summary - 1 {
		at := bits.TrailingZeros64(summary)
		for word := read(&b.words[at]); word != 0; word &= word - 1 {
			f(at*64 + bits.TrailingZeros64(word))
		}
	}
}

func look(word *atomic.Uint64) uint64 { return word.Load() }
func take(word *atomic.Uint64) uint64 { return word.Swap(0) }

func recordEnd(index int) int { return headerSize + (index+1)*recordSize }

func roundUp(size, step int) int { return (size + step - 1) / step * step }

func tableSize(g wire.Segment) int { return roundUp(recordEnd(int(g.Slots)-1), tableStep) }

func poolSize(g wire.Segment) int64 { return int64(g.Slots) * int64(g.RingSize) }

func fileSize(g wire.Segment) int64 { return int64(tableSize(g)) + 2*poolSize(g) }
