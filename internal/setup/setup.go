// Package setup is the contract between package negotiate and the packages
// dialer and listener above it. It is internal so that it can change.
package setup

import (
	"context"
	"net"
	"net/netip"
	"syscall"

	"github.com/l5net/l5/internal/link"
)

// A Plan is a configuration with its defaults filled in.
type Plan interface {
	// Obstacle returns the reason why no connection can upgrade, or nil.
	Obstacle() error

	// CallsBack reports whether Settle runs the application's code.
	CallsBack() bool

	// Bind binds a socket that is about to connect.
	Bind(socket syscall.RawConn, local *net.TCPAddr) error

	// Knock announces that socket is about to connect to target, or returns
	// the reason why its connection will be plain. target keeps its zone.
	Knock(ctx context.Context, socket syscall.RawConn, target netip.AddrPort) (Knock, error)

	// Prepare does the slow part of OpenDoor. Between a listen and its door's
	// opening, connections are plain.
	Prepare()

	// OpenDoor starts to take knocks for ln, or returns the reason why all its
	// connections will be plain. The door and its visits call changed, with
	// none of their locks held, when Pending or Stalled may have changed.
	OpenDoor(ln net.Listener, network string, changed func()) (Door, error)

	// Settle records and logs an outcome, and returns the connection for the
	// application. If there is none, or strict mode closes it, it returns why.
	Settle(op string, o Outcome) (net.Conn, error)
}

// An Outcome is how set-up ended.
type Outcome struct {
	// Conn is the upgraded connection, or the plain one.
	Conn net.Conn

	// Reason is nil if Conn is upgraded.
	Reason error

	// Passed has the reason for each transport that a handshake passed over.
	Passed [link.Transports]error

	// Device and Port are those of an RDMA connection.
	Device string
	Port   int

	// Broken says that the handshake stopped half-way, and Conn was reset.
	Broken bool

	// Again says that it stopped because one of a port's several listeners
	// went away. Another may well take a new knock.
	Again bool
}

// A Knock is the dialer's side of one attempt. Either Upgrade or Withdraw ends it.
type Knock interface {
	// Matches reports whether the connection from source is the knock's.
	Matches(source netip.AddrPort) bool
	Upgrade(ctx context.Context, tcp net.Conn, network string) Outcome
	Withdraw()
}

// A Door takes a listener's knocks.
type Door interface {
	// Pending reports whether a dialer may be waiting for an accept.
	Pending() bool

	// Match returns the visit for a connection just accepted, or the reason
	// why it is plain and due at once. It does not wait.
	Match(tcp net.Conn) (Visit, error)

	// TurnAway declines each pending knock, and reports whether there was one.
	TurnAway(reason error) bool

	// HasSiblings reports whether another listener has the same address.
	HasSiblings() bool

	// MayShareSocket reports whether a sibling is not known to have a socket of
	// its own.
	MayShareSocket() bool

	// TakeOverDeferral gives the door ln's TCP_DEFER_ACCEPT, in place of the
	// value that it had, and leaves ln with none.
	TakeOverDeferral(ln syscall.Conn)

	// Outlived reports whether the address still takes connections, after the
	// listener's socket has been closed.
	Outlived() bool

	Close()
}

// A Visit is the listener's side of one handshake, or another wait for a client.
type Visit interface {
	// Upgrade runs the handshake. It is called once.
	Upgrade() Outcome

	// Stalled reports whether Upgrade waits for the dialer, whose Dial has
	// therefore not returned. Otherwise it will stall or return promptly.
	Stalled() bool

	// Discourage makes a handshake that has made no offer yet end in a reset.
	// Its dialer then dials again.
	Discourage()

	// Cancel makes Upgrade return promptly. Its connection is of no use then.
	Cancel()
}

// IsTCP reports whether network is one whose connections can upgrade.
func IsTCP(network string) bool { return network == "tcp" || network == "tcp4" || network == "tcp6" }
