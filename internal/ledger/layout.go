package ledger

import "net/netip"

// Name is the memfd's. It does not start as a peering's does, so a search finds one or the other.
const Name = "l5-ledger"

const (
	magic = "l5ledger"

	// version changes with the meaning of any byte here, and with the place of a ring's
	// indices in a peering's file.
	version = 1

	// The file is an array of records, and the header takes the place of the first.
	recordSize = 256
	maxRecords = 1 << 20
)

type header struct {
	magic    [8]byte
	version  uint32
	off      uint32 // see SetOff
	records  uint32 // how many have ever been used, with the header
	unlisted uint32 // the open entries that have none
	_        [recordSize - 24]byte
}

// A record has each direction's gauges in its own half, as x86 fetches cache lines in pairs.
type record struct {
	generation    uint64
	kind          kind
	transport     uint8
	source        Source
	end           uint8
	fd            int32
	slot          uint32
	devicePort    uint32
	local, remote address
	off           uint32
	read          uint64
	held          uint64
	unread        uint64
	_             [40]byte

	written uint64
	unacked uint64
	_       [48]byte
	device  [64]byte
}

type kind uint8

const (
	connection kind = 1 + iota
	listener
)

type address struct {
	ip   [16]byte // IPv4 is mapped
	port uint16   // 0 for no address
}

func pack(a netip.AddrPort) address { return address{a.Addr().As16(), a.Port()} }

func (a address) unpack() netip.AddrPort {
	if a.port == 0 {
		return netip.AddrPort{}
	}
	return netip.AddrPortFrom(netip.AddrFrom16(a.ip).Unmap(), a.port)
}

// A Connection is the part of a connection's entry that never changes.
type Connection struct {
	Local, Remote netip.AddrPort
	Transport     uint8 // a link.Transport
	Path
}

// A Path says where a link's bytes wait. Its Source says which other fields count.
type Path struct {
	Source     Source
	FD         int
	Slot       int
	End        uint8
	Device     string
	DevicePort int
}

// A Source is what tells how many bytes wait.
type Source uint8

// The sources.
const (
	Nowhere Source = iota
	Rings          // those of End in Slot, in the peering's file FD
	Socket         // the Unix socket FD
	Gauges         // Unread and Unacked
)
