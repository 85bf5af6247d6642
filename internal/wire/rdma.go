package wire

import (
	"encoding/binary"
	"net/netip"
	"strings"
)

// A Rendezvous is the Params of an offer of RDMA: where to connect, and what to
// say. An offer that follows a knock through RDMA has none.
type Rendezvous struct {
	Secret    Secret
	Endpoints []Endpoint // at most MaxEndpoints
	More      bool       // another device port is offered if this one is refused
}

// An Endpoint is one listening rdma_cm id.
type Endpoint struct {
	Address netip.AddrPort
	IWARP   bool
}

// MaxEndpoints is how many endpoints a Rendezvous holds.
const MaxEndpoints = 8

const firstEndpointTag = 16

// Append appends m's fields to b.
func (m Rendezvous) Append(b []byte) []byte {
	b = put(b, 1, m.Secret[:])
	var iwarp byte
	for i, e := range m.Endpoints {
		b = putAddr(b, firstEndpointTag+byte(i), e.Address)
		if e.IWARP {
			iwarp |= 1 << i
		}
	}
	return putFlag(put(b, 2, []byte{iwarp}), 3, m.More)
}

// ParseRendezvous decodes a Rendezvous.
func ParseRendezvous(params []byte) (Rendezvous, error) {
	f := fieldsOf(params)
	m, iwarp := Rendezvous{Secret: f.secret(1), More: f.optional(3) != nil}, f.byte(2)
	for i := byte(0); i < MaxEndpoints && f.optional(firstEndpointTag+i) != nil; i++ {
		m.Endpoints = append(m.Endpoints, Endpoint{f.addr(firstEndpointTag + i), iwarp>>i&1 != 0})
	}
	return m, f.err
}

// A Pair is an rdma.Pair.
type Pair struct {
	Number   uint32
	Sequence uint32
	GID      [16]byte
	LID      uint16
	MTU      uint16
	Shared   bool
}

// A Wiring describes a queue pair to a peer that connects to it without
// rdma_cm. It is the Params of such an offer, and the body of the dialer's sync.
type Wiring struct {
	Pair     Pair
	Greeting []byte
	Address  netip.Addr // invalid if the device port has none
	More     bool       // as in a Rendezvous
}

// Append appends m's fields to b.
func (m Wiring) Append(b []byte) []byte {
	p := m.Pair
	b = put(putUint32(putUint32(putFlag(b, 3, m.More), 4, p.Number), 5, p.Sequence), 6, p.GID[:])
	b = putFlag(putUint32(putUint32(b, 7, uint32(p.LID)), 8, uint32(p.MTU)), 9, p.Shared)
	return put(put(b, 10, m.Greeting), 11, m.Address.AsSlice())
}

// IsWiring tells a Wiring from a Rendezvous.
func IsWiring(params []byte) bool {
	f := fieldsOf(params)
	return f.optional(4) != nil
}

// ParseWiring decodes a Wiring.
func ParseWiring(params []byte) (Wiring, error) {
	f := fieldsOf(params)
	address, _ := netip.AddrFromSlice(f.optional(11))
	m := Wiring{
		Pair: Pair{
			Number: f.uint32(4), Sequence: f.uint32(5), GID: f.secret(6),
			LID: uint16(f.uint32(7)), MTU: uint16(f.uint32(8)), Shared: f.optional(9) != nil,
		},
		Greeting: f.optional(10), Address: address.Unmap(), More: f.optional(3) != nil,
	}
	return m, f.err
}

// Private data has 56 bytes at most and arrives padded with zeros, so it has a
// fixed form behind a short magic number.
const (
	greetingMagic = "\xf5L5g"
	rejectMagic   = "\xf5L5r"
	greetingSize  = len(greetingMagic) + 8 + len(Secret{})
	privateSize   = 56
)

// A Greeting is the private data of an rdma_cm request, and of its accept.
type Greeting struct {
	Version     uint8
	Relays      bool   // in a door's accept: it passes knocks on to other processes
	Insists     bool   // its end may not stay on TCP, so a narrow window is better than none
	Window      uint16 // data messages that the sender has receives for
	ReceiveSize uint32 // the size of those receives
	Secret      Secret // from the rendezvous; zero in a knock and in an accept
}

// Append appends m's bytes to b.
func (m Greeting) Append(b []byte) []byte {
	var flags byte
	if m.Relays {
		flags |= 1
	}
	if m.Insists {
		flags |= 2
	}
	b = append(append(b, greetingMagic...), m.Version, flags)
	b = binary.BigEndian.AppendUint16(b, m.Window)
	b = binary.BigEndian.AppendUint32(b, m.ReceiveSize)
	return append(b, m.Secret[:]...)
}

// ParseGreeting decodes a Greeting.
func ParseGreeting(b []byte) (Greeting, error) {
	if len(b) < greetingSize || string(b[:4]) != greetingMagic {
		return Greeting{}, malformed("the private data is not l5net's")
	}
	return Greeting{
		Version: b[4], Window: binary.BigEndian.Uint16(b[6:]), ReceiveSize: binary.BigEndian.Uint32(b[8:]),
		Relays: b[5]&1 != 0, Insists: b[5]&2 != 0, Secret: Secret(b[12:]),
	}, nil
}

// RejectData encodes m as the private data of an rdma_cm reject.
func (m Reason) RejectData() []byte {
	b := append([]byte(rejectMagic), m.Kind)
	return append(b, m.Within(privateSize-len(b)).Detail...)
}

// ParseRejectData is the inverse of Reason.RejectData.
func ParseRejectData(b []byte) (Reason, error) {
	if len(b) <= len(rejectMagic) || string(b[:4]) != rejectMagic {
		return Reason{}, malformed("the private data is not l5net's")
	}
	detail, _, _ := strings.Cut(string(b[5:]), "\x00")
	return Reason{Kind: b[4], Detail: strings.Map(printable, detail)}, nil
}

// PacketKind is the type of a message on a queue pair.
type PacketKind uint8

// The kinds.
const (
	PacketData   PacketKind = iota + 1 // bytes of the stream; uses a credit
	PacketCredit                       // only its header
	PacketProbe                        // ProbeSize bytes that prove the path
	PacketFinish                       // no data follows; has the stream's length
	PacketClose                        // nothing follows; has the stream's length
)

// Flags of a packet.
const (
	// FlagWhole, on data or a probe: if the sender's process ends now, and its
	// TCP socket closes cleanly, all that its Writes accepted has arrived.
	FlagWhole = 1 << iota

	// FlagAbort, on a close: the sender reset the connection.
	FlagAbort

	// FlagPipelines, on a probe: the sender's small writes share messages, so a wide
	// window is of use to it from the start.
	FlagPipelines
)

// PipelinesSince is the first version that accepts data with no bytes, and more credits
// than a Greeting's Window, up to MaxWindow.
const (
	PipelinesSince = 2
	MaxWindow      = 1<<16 - 1
)

const (
	// PacketHeaderSize is the size of an encoded Packet.
	PacketHeaderSize = 8

	// EndSize is the size of a finish or a close: a header and a length.
	EndSize = PacketHeaderSize + 8

	// ProbeSize fills a packet at the largest MTU that RDMA has.
	ProbeSize = 4096
)

// A Packet is the header of a message on a queue pair.
type Packet struct {
	Kind  PacketKind
	Flags uint8

	// WriteBuffer is the sender's. Version 1 sends 0 and ignores it.
	WriteBuffer BufferSize

	// Granted is how many data messages the sender has ever had receives for,
	// modulo 2³².
	Granted uint32
}

// Put writes m at the start of b.
func (m Packet) Put(b []byte) {
	b[0], b[1] = byte(m.Kind), m.Flags
	binary.BigEndian.PutUint16(b[2:], uint16(m.WriteBuffer))
	binary.BigEndian.PutUint32(b[4:], m.Granted)
}

// ParsePacket decodes a message's header, and returns what follows it.
func ParsePacket(b []byte) (Packet, []byte, error) {
	if len(b) < PacketHeaderSize {
		return Packet{}, nil, malformed("a packet is shorter than its header")
	}
	m := Packet{PacketKind(b[0]), b[1], BufferSize(binary.BigEndian.Uint16(b[2:])), binary.BigEndian.Uint32(b[4:])}
	return m, b[PacketHeaderSize:], nil
}
