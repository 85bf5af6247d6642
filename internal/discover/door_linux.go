package discover

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/l5net/l5/internal/expiring"
	"github.com/l5net/l5/internal/handshake"
	"github.com/l5net/l5/internal/ledger"
	"github.com/l5net/l5/internal/peering"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/sys/mono"
	"github.com/l5net/l5/internal/sys/netlink"
	"github.com/l5net/l5/internal/sys/sock"
	"github.com/l5net/l5/internal/wire"
)

var (
	errNoKnock   = reason.ErrPlainPeer.With("no knock came before the connection")
	errNameTaken = reason.ErrLimit.With("other processes hold all of this address's names")
	errBubble    = reason.ErrUnsupported.With("in a bubble of testing/synctest, a listener cannot have a wrapper inside, a Logger or OnOutcome")
)

// door implements Door.
type door struct {
	config   *Config
	name     string // of index 0
	address  netip.AddrPort
	noName   error // why it takes no knocks, if it never will
	refusal  *atomic.Pointer[error]
	peerings *peering.Set
	entry    *ledger.Entry

	ctx        context.Context // done once it has closed
	quit       context.CancelFunc
	closing    sync.Once
	goroutines sync.WaitGroup

	mu sync.Locker // the listener's, which guards the rest

	knocks    []*pendingKnock                           // oldest first
	acceptErr error                                     // of the last attempt to take in more
	declined  expiring.Map[wire.Knock, *declinedKnocks] // unread ones have the zero key
	nudged    time.Time                                 // zero unless announcements count as pending
	reaper    *time.Timer
	reapIn    time.Duration // what the reaper was set to, or 0 if it is not

	index    int                     // maxSiblings while it has none
	sockets  []namedSocket           // the index's is the last; earlier ones are being left
	watching *sock.Unix              // connected to the sibling below
	watchers []handshake.SideChannel // from the siblings above

	published map[netip.Addr]*publication // nil unless it uses the shared directory

	remote    RemoteDoor // nil unless it has had index 0
	refreshed time.Time
	noRemote  error // the reason for other hosts' connections, if none can knock
	relaying  int   // their knocks that it is passing on
}

// OpenDoor starts to take knocks for ln, or returns the reason why all its
// connections will be plain. mu is the listener's lock, which the caller does not
// hold. Once shared.Refusal is set, each knock is declined with that reason.
func (c *Config) OpenDoor(ln net.Listener, mu sync.Locker, shared handshake.ServerConfig) (Door, error) {
	// A declared peer says hello even to a listener that cannot upgrade. One that is
	// switched off takes knocks all the same, to say so.
	if c.Obstacle != nil && c.Off == nil && len(c.Peers) == 0 {
		return nil, c.Obstacle
	}
	if c.Dir != "" {
		defer sock.Dir(c.Dir).Sweep() // until the door is open, siblings' dialers wait
	}
	d := &door{config: c, name: doorName(ln), address: wire.AddrPort(ln.Addr()), mu: mu, index: maxSiblings}
	d.refusal, d.peerings = shared.Refusal, shared.Peerings
	d.declined.Lifetime = handshake.ServerTimeout
	d.ctx, d.quit = context.WithCancel(context.Background())
	if d.name == "" {
		d.noName = reason.ErrUnsupported.With("the listener has no TCP address")
	} else if mono.InBubble() { // the door's goroutines would have to run there
		d.noName = errBubble
		d.refusal.Store(&errBubble)
	} else if c.Obstacle != nil && c.Off == nil {
		d.noName = c.Obstacle
	} else if err := d.takeName(); err != nil {
		d.noName = reason.ErrSystem.Because(err)
	} else if c.Dir != "" && (c.Off != nil || c.allowsLocal()) {
		d.publishAll()
	}
	if d.noName != nil && len(c.Peers) == 0 {
		d.quit()
		return nil, d.noName
	}
	d.entry = ledger.Listen(d.address, c.Off != nil)
	return d, nil
}

func (d *door) closed() bool { return d.ctx.Err() != nil }

func (d *door) TakesKnocks() bool { return d.noName == nil }

func (d *door) Pending() bool {
	// One that is unread may come from no dialer, and accepting on its account
	// would take a connection from a process that shares the socket.
	return slices.ContainsFunc(d.knocks, (*pendingKnock).isRead) || d.isNudged() || len(d.config.Peers) > 0 && !d.closed()
}

// Take passes over a connection that is known to be dead, if the dialer still
// waits. That is an earlier one with the same addresses, and the knock is the next's.
func (d *door) Take(tcp net.Conn, addresses wire.Knock) handshake.SideChannel {
	d.acceptKnocksFor(addresses, d.sockets...)
	defer d.scheduleReaper()
	d.publish(addresses.Target.Addr())
	var mark uint8
	if slices.ContainsFunc(d.knocks, func(k *pendingKnock) bool { return k.Message == addresses && k.File != nil }) {
		var why error
		if mark, why = d.markFor(tcp, addresses); why != nil && !handshake.IsDead(tcp, addresses) {
			d.declineInDir(addresses, why)
		}
	}
	// The newest comes first: an older knock with these addresses has lost its socket.
	for i, k := range slices.Backward(d.knocks) {
		if k.Message == addresses && k.isRead() && (k.File == nil || mark != 0) && (!handshake.IsDead(tcp, addresses) || k.hungUp()) {
			d.knocks, k.Mark = slices.Delete(d.knocks, i, i+1), mark
			return k.SideChannel
		}
	}
	return handshake.SideChannel{}
}

func (d *door) WhyNoKnock(tcp net.Conn, addresses wire.Knock) error {
	switch {
	case d.noName != nil:
		return d.noName
	case d.index == maxSiblings:
		return errNameTaken
	case d.acceptErr != nil:
		return reason.ErrSystem.Because(d.acceptErr)
	case fromThisHost(addresses):
		return cmp.Or(d.whyDeclined(addresses), errNoKnock)
	}
	d.refreshRemoteSoon()
	return cmp.Or(d.whyDeclined(addresses), d.whyNotInDir(tcp, addresses), d.noRemote, d.noKnock())
}

// noKnock is the reason for a connection from outside this network namespace.
func (d *door) noKnock() error {
	if d.config.Dir != "" {
		return errNoKnockInDir
	}
	return errNoKnock
}

func fromThisHost(k wire.Knock) bool {
	return k.Source.Addr().IsLoopback() || k.Source.Addr() == k.Target.Addr()
}

func (d *door) Outlived() bool {
	a := d.address
	if a.Addr().IsUnspecified() {
		if a = netip.AddrPortFrom(loopback4, a.Port()); d.name == exactName(d.address) && d.address.Addr().Is6() {
			a = netip.AddrPortFrom(netip.IPv6Loopback(), a.Port())
		}
	}
	return !errors.Is(netlink.Listening(a), syscall.ENOENT) // in doubt, reset nobody
}

func (d *door) Close() { d.closing.Do(d.close) }

func (d *door) close() {
	d.entry.Close()
	d.mu.Lock()
	files := d.files()
	d.acceptKnocks() // a watcher may have just come
	d.acceptKnocksAt(files...)
	d.quit()
	d.peerings.Retire()
	d.DeclineAll(handshake.ErrListenerClosed)
	sockets, watching, watchers, remote := d.sockets, d.watching, d.watchers, d.remote
	d.sockets, d.watchers, d.published = nil, nil, nil
	d.mu.Unlock()

	// Each Close waits for a goroutine that may be waiting for the lock.
	if remote != nil {
		remote.Close()
	}
	for _, s := range files {
		unpublish(s)
	}
	for _, s := range sockets {
		s.Close()
	}
	if watching != nil {
		watching.Close()
	}
	handOver(watchers)
	d.goroutines.Wait()
}
