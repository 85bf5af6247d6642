package negotiate

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/discover"
	"github.com/l5net/l5/internal/handshake"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/setup"
	"github.com/l5net/l5/internal/sys/mono"
	"github.com/l5net/l5/internal/sys/netlink"
	"github.com/l5net/l5/internal/sys/sock"
	"github.com/l5net/l5/internal/wire"
)

var (
	errNoKnock   = reason.ErrPlainPeer.With("no knock came before the connection")
	errCrowded   = reason.ErrLimit.With("too many knocks are pending")
	errLate      = reason.ErrNoAnswer.With("the listener did not get the connection in time")
	errClosed    = reason.ErrNoAnswer.With("the listener closed")
	errNameTaken = reason.ErrLimit.With("other processes hold all of this address's names")
	errBypassed  = reason.ErrUnsupported.With("the listener's application uses its connections' descriptors for data, as an event loop does")
	errBubble    = reason.ErrUnsupported.With("in a bubble of testing/synctest, a listener cannot have a wrapper inside, a Logger or OnOutcome")
)

// door implements setup.Door.
//
// A dialer knocks before it connects. So once a connection has been accepted,
// its knock is in the kernel or in the door, and Match need not wait for it.
type door struct {
	plan    *plan
	name    string // of slot 0
	address netip.AddrPort
	network string
	ownPort bool // the socket has SO_REUSEPORT
	changed func()
	noName  error // why it takes no knocks, if it never will

	// refusal is why every knock and hello is declined, if they are. Connections
	// point to it, and must not keep the application's values through the door.
	refusal *atomic.Pointer[error]

	deferral atomic.Int64 // how long TCP_DEFER_ACCEPT asked to withhold a connection
	deferred atomic.Int32 // connections withheld now

	pending atomic.Bool // knocks wait, or declared peers may
	ctx     context.Context
	quit    context.CancelFunc
	closing sync.Once
	done    sync.WaitGroup

	mu        sync.Mutex
	slot      int                 // maxSiblings while it has none
	entrances []entrance          // the slot's is the last; earlier ones are being left
	watching  *sock.Unix          // connected to the holder of the slot below
	knocks    []*caller           // oldest first
	remote    discover.RemoteDoor // nil unless it has had slot 0
	refreshed time.Time
	noRemote  error // the reason for their connections, if none can knock
	relaying  int   // knocks that it passes on
	watchers  []*caller
	sentAway  dismissals
	hellosDue map[wire.Knock]int // see Match
	reaper    *time.Timer
	reapIn    time.Duration // what the reaper was set to, or 0 if it is not
	closed    bool
}

// turnAway dismisses a caller whose connection may still come.
func (d *door) turnAway(c *caller, reason error) {
	d.sentAway.add(c.knock, reason)
	c.dismiss(reason)
}

func (p *plan) OpenDoor(ln net.Listener, network string, changed func()) (setup.Door, error) {
	// A declared peer says hello even to a listener that cannot upgrade.
	if p.obstacle != nil && len(p.peers) == 0 {
		return nil, p.obstacle
	}
	d := &door{plan: p, name: doorName(ln), address: wire.AddrPort(ln.Addr()), network: network, changed: changed, slot: maxSiblings}
	d.ctx, d.quit = context.WithCancel(context.Background())
	d.refusal, d.hellosDue = new(atomic.Pointer[error]), map[wire.Knock]int{}
	if p.dir != "" {
		sock.Dir(p.dir).Sweep()
	}
	d.pending.Store(len(p.peers) > 0)
	if d.name == "" {
		d.noName = reason.ErrUnsupported.With("the listener has no TCP address")
	} else if mono.InBubble() { // the door's goroutines would have to run there
		d.noName = errBubble
		d.refusal.Store(&errBubble)
	} else if d.noName = p.obstacle; d.noName == nil {
		if err := d.open(); err != nil {
			d.noName = reason.ErrSystem.Because(err)
		}
	}
	if d.noName != nil && len(p.peers) == 0 {
		d.quit()
		return nil, d.noName
	}
	if c, ok := ln.(syscall.Conn); ok {
		d.ownPort = sock.ReusesPort(c)
		d.TakeOverDeferral(c)
	}
	return d, nil
}

// answer runs when someone connects to the door.
func (d *door) answer() bool {
	d.mu.Lock()
	_ = d.admit() // out of descriptors: Match reports it
	d.unlock()
	d.changed()
	return false
}

// admit takes in every waiting caller, and reads every knock that has arrived.
func (d *door) admit() error {
	defer d.readKnocks()
	// The bound keeps a flood from holding the lock; each caller makes an edge.
	for _, e := range d.entrances {
		for range 4 * maxKnocks {
			side, err := e.socket.TryAccept()
			if err != nil {
				return err
			} else if side == nil {
				break
			}
			d.enter(side, e.name)
		}
	}
	return nil
}

func (d *door) enter(side handshake.Channel, name string) {
	// Knocks whose connections went to a sibling should not wait for the reaper.
	for len(d.knocks) > 1 && !d.knocks[0].unread() && d.knocks[0].ch.side.HungUp() {
		d.turnAway(d.knocks[0], errLate)
		d.knocks = slices.Delete(d.knocks, 0, 1)
	}
	c := &caller{ch: newChannel(side), name: name, since: time.Now()}
	if err := budget.Descriptors.Take(1); err != nil {
		budget.Descriptors.Add(1) // for dismiss to give back
		d.shed(c, err)
		return
	}
	if d.read(c) {
		return
	}
	if d.knocks = append(d.knocks, c); len(d.knocks) > maxKnocks {
		d.turnAway(d.knocks[0], errCrowded)
		d.knocks = slices.Delete(d.knocks, 0, 1)
	}
}

// shed dismisses a new caller for which there is no room, even as a watcher.
func (d *door) shed(c *caller, reason error) {
	if f, ok, _ := c.ch.poll(); ok {
		var err error
		if c.knock, err = wire.ParseKnock(f); err != nil {
			c.dismiss(reason)
			return
		}
	}
	d.turnAway(c, reason)
}

func (d *door) readKnocks() {
	unread := 0
	for i, c := range slices.Backward(d.knocks) {
		if !c.unread() {
			continue
		}
		gone := d.read(c)
		if unread++; !gone && c.unread() && unread > maxUnread {
			c.dismiss(errCrowded)
			gone = true
		}
		if gone {
			d.knocks = slices.Delete(d.knocks, i, i+1)
		}
	}
}

// read reads c's first message if it is there, and reports whether c turned out
// not to be a knock.
func (d *door) read(c *caller) (gone bool) {
	f, ok, err := c.ch.poll()
	switch {
	case !ok && err == nil:
		return false
	case ok && f.Kind == wire.KindWatch && !c.remote():
		d.addWatcher(c)
		return true
	case ok:
		if c.relayed = f.Kind == wire.KindRelay && !c.remote(); c.relayed {
			f.Kind = wire.KindKnock
		}
		if c.knock, err = wire.ParseKnock(f); err == nil && f.Version < wire.MinVersion {
			d.turnAway(c, versionReason(f.Version))
			return true
		}
		if refusal := d.refusal.Load(); err == nil && refusal != nil {
			d.turnAway(c, *refusal)
			return true
		}
	}
	if err != nil {
		c.dismiss(failure(err))
	}
	return err != nil
}

// unlock publishes Pending, and keeps the reaper running only while knocks wait.
func (d *door) unlock() {
	// A caller that has yet to speak may be no dialer, and accepting on its
	// account would take a connection from a process that shares the socket.
	knocked := slices.ContainsFunc(d.knocks, func(c *caller) bool { return !c.unread() })
	d.pending.Store(knocked || len(d.plan.peers) > 0 && !d.closed)

	var wait time.Duration
	if n := len(d.knocks); n > 0 {
		wait = reapEvery
		if newest := d.knocks[n-1]; newest.unread() && time.Since(newest.since) < reapEvery {
			wait = rereadEvery
		}
	}
	switch {
	case wait == 0 && d.reapIn != 0:
		d.reaper.Stop()
		d.reapIn = 0
	case wait == 0 || d.reapIn != 0 && d.reapIn <= wait:
	case d.reaper == nil:
		d.reaper, d.reapIn = time.AfterFunc(wait, d.reap), wait
	default:
		d.reaper.Reset(wait)
		d.reapIn = wait
	}
	d.mu.Unlock()
}

// reap drops the knocks whose dial failed, or whose connection never came.
func (d *door) reap() {
	d.mu.Lock()
	d.reapIn = 0
	d.readKnocks()
	d.knocks = slices.DeleteFunc(d.knocks, func(c *caller) bool {
		dead := time.Since(c.since) > listenerTimeout || c.ch.side.HungUp()
		if dead && c.unread() {
			c.dismiss(errLate) // it never knocked, so it will not connect
		} else if dead {
			d.turnAway(c, errLate)
		}
		return dead
	})
	d.unlock()
	d.changed()
}

func (d *door) Pending() bool { return d.pending.Load() }

func (d *door) TurnAway(reason error) bool {
	d.mu.Lock()
	defer d.unlock()
	had := len(d.knocks) > 0
	d.readKnocks()
	for _, c := range d.knocks {
		d.turnAway(c, reason)
	}
	d.knocks = nil
	return had
}

func (d *door) Outlived() bool {
	a := d.address
	if a.Addr().IsUnspecified() {
		if a = netip.AddrPortFrom(loopback4, a.Port()); d.name == exactName(d.address) && d.address.Addr().Is6() {
			a = netip.AddrPortFrom(netip.IPv6Loopback(), a.Port())
		}
	}
	err := netlink.Listening(a)
	return err == nil || !errors.Is(err, syscall.ENOENT) // in doubt, reset nobody
}

func (d *door) Close() { d.closing.Do(d.close) }

func (d *door) close() {
	d.mu.Lock()
	d.closed = true
	d.quit()
	entrances, watching, watchers, remote := d.entrances, d.watching, d.watchers, d.remote
	d.entrances, d.watchers = nil, nil
	dismissAll(&d.knocks, errClosed)
	d.unlock()

	if remote != nil {
		remote.Close()
	}
	// Closing waits for answer, which takes the lock.
	for _, e := range entrances {
		e.socket.Close()
	}
	if watching != nil {
		watching.Close()
	}
	dismissAll(&watchers, nil) // only now is the name free for them
	d.done.Wait()
}
