package negotiate

import (
	"cmp"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/setup"
	"github.com/l5net/l5/internal/sock"
	"github.com/l5net/l5/internal/wire"
)

var (
	errNoKnock   = link.ErrPlainPeer.With("no knock came before the connection")
	errCrowded   = link.ErrLimit.With("too many knocks are pending")
	errLate      = link.ErrNoAnswer.With("the listener did not get the connection in time")
	errNameTaken = link.ErrLimit.With("another process holds this address's name")
)

// door implements setup.Door.
//
// A dialer knocks before it connects. So once a connection has been accepted,
// its knock is in the kernel or in the door, and Match need not wait for it.
type door struct {
	plan    *plan
	name    string
	address netip.AddrPort
	network string
	changed func()

	pending atomic.Bool // knocks wait, or declared peers may
	quit    chan struct{}
	done    sync.WaitGroup

	mu         sync.Mutex
	holding    *sock.Unix // listens at name; nil while another process does
	watching   *sock.Unix // connected to that process
	knocks     []*caller  // oldest first
	stopRemote func()     // stops knocks from other hosts; may be nil
	noRemote   error      // the reason for their connections, if none can knock
	watchers   []*caller
	sentAway   dismissals
	reaper     *time.Timer
	reapIn     time.Duration // what the reaper was set to, or 0 if it is not
	closed     bool
}

// A caller is one connection to the door. It counts in budget.Descriptors.
type caller struct {
	ch    *channel
	since time.Time
	knock wire.Knock // zero until it has been read
}

func (c *caller) unread() bool { return !c.knock.Source.IsValid() }

func (c *caller) remote() bool {
	_, ok := c.ch.side.(link.Remote)
	return ok
}

// dismiss hangs up, after a decline if there is a reason.
func (c *caller) dismiss(reason error) {
	if reason != nil {
		_ = c.ch.excuse(wire.KindDecline, reason)
	}
	c.ch.close()
	budget.Descriptors.Add(-1)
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
	d := &door{plan: p, name: doorName(ln), address: setup.AddrPort(ln.Addr()), network: network, changed: changed, quit: make(chan struct{})}
	if d.name == "" {
		return nil, link.ErrUnsupported.With("the listener has no TCP address")
	}
	d.pending.Store(len(p.peers) > 0)
	if p.obstacle != nil {
		return d, nil
	}
	var err error
	if d.holding, err = sock.Listen(d.name); err != nil && !errors.Is(err, syscall.EADDRINUSE) {
		return nil, link.ErrSystem.Because(err)
	}
	holding := d.holding
	if holding != nil {
		d.openRemote()
	}
	d.done.Go(func() {
		if holding == nil {
			if holding = d.takeOver(); holding == nil {
				return
			}
			d.openRemote()
		}
		_ = holding.Await(d.answer) // until Close
	})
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
	for i := 0; i < 4*maxKnocks && d.holding != nil; i++ {
		side, err := d.holding.TryAccept()
		if side == nil {
			return err
		}
		d.enter(side)
	}
	return nil
}

func (d *door) enter(side link.Channel) {
	c := &caller{ch: newChannel(side), since: time.Now()}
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
		if c.knock, err = wire.ParseKnock(f); err == nil && f.Version < wire.MinVersion {
			d.turnAway(c, versionReason(f.Version))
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

func (d *door) Match(tcp net.Conn) (setup.Visit, error) {
	want := wire.Knock{Source: setup.AddrPort(tcp.RemoteAddr()), Target: setup.AddrPort(tcp.LocalAddr())}
	d.mu.Lock()
	defer d.unlock()
	err := d.admit()
	// The newest comes first: an older knock for this port has lost its socket.
	for i, c := range slices.Backward(d.knocks) {
		if c.knock == want && !c.unread() {
			d.knocks = slices.Delete(d.knocks, i, i+1)
			return d.newVisit(c.ch, tcp, want), nil
		}
	}
	source := want.Source.Addr()
	switch {
	case d.plan.declares(source) && !isLayer(tcp):
		return d.newVisit(nil, tcp, want), nil
	case d.plan.obstacle != nil:
		return nil, d.plan.obstacle
	case d.holding == nil:
		return nil, errNameTaken
	case err != nil:
		return nil, link.ErrSystem.Because(err)
	case !source.IsLoopback() && source != want.Target.Addr():
		err = d.noRemote
	}
	return nil, cmp.Or(d.sentAway.take(want), err, errNoKnock)
}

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

func dismissAll(callers *[]*caller, reason error) {
	for _, c := range *callers {
		c.dismiss(reason)
	}
	*callers = nil
}

func (d *door) Close() {
	d.mu.Lock()
	if d.closed {
		d.unlock()
		return
	}
	d.closed = true
	close(d.quit)
	sockets := [...]*sock.Unix{d.holding, d.watching}
	watchers, stopRemote := d.watchers, d.stopRemote
	d.holding, d.watchers = nil, nil
	dismissAll(&d.knocks, link.ErrNoAnswer.With("the listener closed"))
	d.unlock()

	if stopRemote != nil {
		stopRemote()
	}
	// Closing waits for answer, which takes the lock.
	for _, s := range sockets {
		if s != nil {
			s.Close()
		}
	}
	dismissAll(&watchers, nil) // only now is the name free for them
	d.done.Wait()
}
