package handshake

import (
	"context"
	"net"
	"net/netip"
	"time"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/peering"
)

// A Driver sets up links of one transport during the handshake.
type Driver interface {
	link.Driver

	// Offer runs at the listener. It acquires everything that can fail, and
	// returns the terms that the dialer needs to join.
	Offer(s Session) (Terms, Pending, error)

	// Join runs at the dialer. The caller keeps t.FD, unless a Resumer has joined.
	Join(ctx context.Context, s Session, t Terms) (Pending, error)
}

// A Session is what a driver may know of a handshake.
type Session struct {
	TCP           net.Conn
	Local, Remote netip.AddrPort
	Version       uint8 // of the peer's hello or offer

	// Side is the side channel: a *sock.Unix, a Remote, or nil between declared
	// peers. For a local transport it is always the first. The link that is
	// committed takes it over.
	Side Channel

	// Origin is for a Resumer, which makes a peering.
	Origin peering.Origin

	// Sync, at the dialer, returns once the listener's Syncer has had params.
	Sync func(params []byte) error

	// At the listener, Turn is one more than at this transport's last handshake, and
	// Refusals says why each earlier offer of this transport came to nothing.
	Turn     uint32
	Refusals []error
}

// Terms are a driver's part of an offer.
type Terms struct {
	Params []byte
	FD     int // a descriptor to pass, or -1; the listener's Pending keeps it

	// More, also beside an error, asks for another Offer if this one comes to
	// nothing with ErrNoPath or ErrUnsupported.
	More bool
}

// A Pending is a link that the dialer has yet to decide on. Exactly one of its
// methods is called, and neither can fail.
type Pending interface {
	Commit() link.Link
	Abort()
}

// A Resumer is a Driver whose links are the slots of a peering. Only the first
// needs an offer.
type Resumer interface {
	Driver

	// Resume takes over a slot that both ends have open.
	Resume(slot *peering.Slot) link.Link
}

// A Syncer is a listener's Pending that the dialer has to connect to.
type Syncer interface {
	// Sync returns nil once it has. Only then may Commit be called.
	Sync(ctx context.Context, params []byte) error
}

// A Located is a link.Link that runs on a device.
type Located interface {
	Location() (device string, port int)
}

// A Checker is a Driver that can tell whether its link.Options make sense here.
type Checker interface{ Check() error }

// A Channel carries handshake messages. Only Await waits.
type Channel interface {
	// Send sends a short message whole, with descriptor pass unless that is -1.
	Send(p []byte, pass int) error

	// TryReceive returns 0 and nil if nothing waits, and io.EOF at the end.
	// passed is a descriptor that came along, or -1.
	TryReceive(p []byte) (n, passed int, err error)

	// Await calls done, and again whenever more may have arrived, until it
	// returns true or the read deadline passes.
	Await(done func() bool) error
	SetReadDeadline(t time.Time) error

	// Readable reports whether TryReceive would return bytes or an error.
	Readable() bool

	// HungUp reports whether the peer will send no more.
	HungUp() bool

	// StopReceiving makes the peer's later messages fail at their sender,
	// while earlier ones stay readable.
	StopReceiving()

	Close()
}

// A Remote is a Channel to another host.
type Remote interface {
	Channel

	// Connected waits for the answer to Knocker.Knock. Its error wraps ctx's
	// if none came.
	Connected(ctx context.Context) error

	// Flush waits until what was sent has arrived.
	Flush(ctx context.Context) error

	// Peer returns the other host's address.
	Peer() netip.Addr

	// Relays reports, once connected, whether the door passes the knock on to
	// other processes. The channel then cannot become the link.
	Relays() bool
}
