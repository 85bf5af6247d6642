package discover

import (
	"net"

	"github.com/l5net/l5/internal/handshake"
	"github.com/l5net/l5/internal/peering"
	"github.com/l5net/l5/internal/wire"
)

// A Door takes a listener's knocks, and holds each until its connection comes.
//
// It has no lock of its own. Its goroutines take the listener's, whose Unlock may
// call these methods. Whoever calls one holds that lock, unless it says otherwise.
type Door interface {
	// Pending reports whether a dialer may be waiting for an accept.
	Pending() bool

	// Claim returns the slot of tcp, which has just been accepted with these addresses.
	// Otherwise why is nil, unless it was announced. ahead says that no Accept waits.
	Claim(tcp net.Conn, addresses wire.Knock, ahead bool) (slot *peering.Slot, why error)

	// Take removes the knock of such a connection. If there is none, its Conn is
	// nil. Neither waits.
	Take(tcp net.Conn, addresses wire.Knock) handshake.SideChannel

	// WhyNoKnock returns the reason for a connection for which Take has found none.
	WhyNoKnock(tcp net.Conn, addresses wire.Knock) error

	// DeclineAll declines each pending knock and announcement, and reports whether
	// there was a knock.
	DeclineAll(why error) bool

	// TakesKnocks is false for a door that is there only for declared peers. It
	// never changes, and needs no lock.
	TakesKnocks() bool

	// HasSiblings reports whether another listener has the same address.
	HasSiblings() bool

	// Outlived reports whether the address still takes connections, after the
	// listener's socket has been closed. It needs no lock.
	Outlived() bool

	// Close takes the lock itself, and waits for the goroutines.
	Close()
}
