// Package handshake has the two ends of a TCP connection agree on its transport.
// [Client] is the dialer's end, [Server] the listener's, and a [Driver] is what a
// transport supplies to both. docs/protocol.md describes the messages.
//
//	dialer                  listener
//	       ◀── claim ───             after a knock, on the side channel
//	       ─── go ─────▶
//	       ─── hello ──▶             on TCP; declared peers start here
//	       ◀── offer ───             one for each transport, best first,
//	       ─── refuse ─▶             until the dialer commits or none is left
//	       ─── commit ─▶  or  ◀── decline ───
//
// Before the hello, either end can give up and leave TCP untouched. After it,
// only a commit, a decline or a reset leaves the two ends sure to agree.
//
// Ends that have a peering need no message: see [Resumed]. Where only TCP can show
// who the peer is, the hello names the peering, and its answer is a resume.
//
// The tests that play one end by hand start with a knock, so package discover has them.
package handshake

import (
	"context"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/peering"
	"github.com/l5net/l5/internal/reason"
)

// The dialer gives up well before the listener does, so a commit cannot cross
// the listener's giving up.
const (
	ClientTimeout = 3 * time.Second
	CommitGrace   = time.Second
	ServerTimeout = 6 * time.Second
)

// HelloTimeout is how long a listener looks for a declared peer's hello.
const HelloTimeout = 500 * time.Millisecond

// Within returns the deadline for a dialer's wait of at most d. It leaves half
// of what remains of ctx, so that a dial that TCP would finish in time still does.
func Within(ctx context.Context, d time.Duration) time.Time {
	now := time.Now()
	if end, ok := ctx.Deadline(); ok {
		d = min(d, end.Sub(now)/2)
	}
	return now.Add(d)
}

// Config is what a handshake needs of the settings.
type Config struct {
	Drivers  []Driver // of the transports that are allowed ahead of TCP, best first
	Obstacle error    // why there are none
	Off      error    // the Obstacle, if that is the off switch
	Dir      string
	Spin     time.Duration
}

// Resumer returns the driver that makes peerings, or nil.
func (c *Config) Resumer() Resumer {
	for _, d := range c.Drivers {
		if r, ok := d.(Resumer); ok {
			return r
		}
	}
	return nil
}

// ServerConfig is what the handshakes of one listener share.
type ServerConfig struct {
	*Config
	Network string

	Peerings *peering.Set

	// Once Closing is done, a hello gets a reset, and its dialer dials again.
	Closing context.Context

	// Once Refusal is set, every dialer gets a decline with that reason.
	Refusal *atomic.Pointer[error]

	// OnStall is called, with no lock held, whenever Stalled becomes true.
	OnStall func()
}

// A Result is how the set-up of one connection ended.
type Result struct {
	// Conn is the upgraded connection, or the plain one.
	Conn net.Conn

	// Reason is nil if Conn is upgraded.
	Reason error

	// Skipped has the reason for each transport that a handshake ruled out.
	Skipped [link.Transports]error

	// Device and Port are those of a Located link.
	Device string
	Port   int

	// Broken says that the handshake stopped half-way, and Conn was reset.
	Broken bool

	// Retry says that it stopped because one of several siblings went away.
	// Another may well take a new knock.
	Retry bool

	// OnBypass, which a listener sets, runs if the application uses the
	// descriptor of an upgraded Conn for data.
	OnBypass func()
}

// ErrNoSharedDir is why a local transport cannot reach another network namespace.
var ErrNoSharedDir = reason.ErrNotLocal.With("containers on one host need a shared L5NET_DIR")

// NotAllowed is the reason for a transport that the settings leave out.
func NotAllowed(t link.Transport) error {
	return reason.ErrDisabled.With(fmt.Sprintf("%v is not among the allowed transports", t))
}
