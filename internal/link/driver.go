package link

import "github.com/l5net/l5/internal/rdma"

// The released signatures of the transports' Driver functions name Driver and
// Options, so both stay in this package.

// A Driver is a transport. handshake.Driver has the methods that set links up.
type Driver interface{ Traits() Traits }

// Options are the settings that a Driver is made with.
type Options struct{ RDMA rdma.Options }

// Traits are all that set-up knows of a transport, so it has no case for one.
type Traits struct {
	Transport Transport

	// Since is the oldest protocol version in which it works as it does now.
	Since uint8

	// Local says that it needs a Unix socket between the ends.
	Local bool

	// StandsInFor is the faster transport that it replaces, or TCP for none. A
	// connection on it reports why that one failed, and is left on TCP instead
	// if that was a spent budget.
	StandsInFor Transport
}
