package link

import (
	"context"
	"syscall"
	"time"
)

// A Driver sets up links of one transport during the handshake.
type Driver interface {
	// Offer runs at the listener. It acquires everything that can fail, and
	// returns the terms that the dialer needs to join.
	Offer(s Session) (Terms, Pending, error)

	// Join runs at the dialer. The caller keeps t.FD.
	Join(ctx context.Context, s Session, t Terms) (Pending, error)
}

// A Session is what a driver may know of a handshake.
type Session struct {
	// Side is the Unix socket between the two ends. The link that is
	// committed takes it over.
	Side Side
}

// A Side is a connected, non-blocking Unix stream socket.
type Side interface {
	FD() int
	SyscallConn() (syscall.RawConn, error)
	SetReadDeadline(t time.Time) error
	RefuseDescriptors()
	Close()
}

// Terms are a driver's part of an offer.
type Terms struct {
	Params []byte
	FD     int // a descriptor to pass, or -1; package negotiate closes it
}

// A Pending is a link that the dialer has yet to decide on. Exactly one of its
// methods is called, and neither can fail.
type Pending interface {
	Commit() Link
	Abort()
}
