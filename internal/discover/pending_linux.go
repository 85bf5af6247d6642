package discover

import (
	"slices"
	"time"

	"github.com/l5net/l5/internal/handshake"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/wire"
)

var (
	errTooMany = reason.ErrLimit.With("too many knocks are pending")
	errLate    = reason.ErrNoAnswer.With("the listener did not get the connection in time")
)

// A pendingKnock is a connection to the door whose TCP connection has not come.
// Until its message has been read, it may turn out to be no knock at all.
type pendingKnock struct {
	handshake.SideChannel
	since time.Time
}

func (k *pendingKnock) isRead() bool { return k.Message.Source.IsValid() }
func (k *pendingKnock) hungUp() bool { return k.Conn.Channel.HungUp() }

// serve takes in the knocks at s, until that is closed.
func (d *door) serve(s namedSocket) {
	d.goroutines.Go(func() {
		_ = s.Await(func() bool {
			d.mu.Lock()
			defer d.mu.Unlock()
			if d.closed() {
				return true
			}
			d.acceptKnocksAt(s)
			d.scheduleReaper()
			return false
		})
	})
}

// acceptKnocks takes in those from this network namespace.
func (d *door) acceptKnocks() { d.acceptKnocksAt(d.sockets...) }

// acceptKnocksAt takes in all that wait in the kernel, and reads all that have arrived.
func (d *door) acceptKnocksAt(sockets ...namedSocket) {
	defer d.readKnocks()
	d.acceptErr = nil
	for _, s := range sockets {
		// The bound keeps a flood from holding the lock; each connection makes an edge.
		for range 4 * maxKnocks {
			side, err := s.TryAccept()
			if d.acceptErr = err; err != nil {
				return
			} else if side == nil {
				break
			}
			d.add(side, s)
		}
	}
}

func (d *door) add(side handshake.Channel, at namedSocket) {
	// Knocks whose connections went to a sibling should not wait for the reaper.
	for len(d.knocks) > 1 && d.knocks[0].isRead() && d.knocks[0].hungUp() {
		d.declineOldest(errLate)
	}
	k := &pendingKnock{handshake.SideChannel{Conn: handshake.NewConn(side), Door: at.name, File: at.file}, time.Now()}
	d.nudged = k.since
	if why := k.Conn.Reserve(); why != nil { // there is no room, even for a watcher
		f, ok, err := k.Conn.Poll()
		if ok {
			k.Message, err = wire.ParseKnock(f)
		}
		if err != nil {
			k.Conn.Close(why)
		} else {
			d.decline(k, why)
		}
	} else if d.read(k) {
		if d.knocks = append(d.knocks, k); len(d.knocks) > maxKnocks {
			d.declineOldest(errTooMany)
		}
	}
}

func (d *door) readKnocks() {
	unread := 0
	for i, k := range slices.Backward(d.knocks) {
		if k.isRead() {
			continue
		}
		keep := d.read(k)
		if k.Conn.Socket() != nil { // one from another host cannot speak until it has had our answer
			if unread++; keep && !k.isRead() && unread > maxUnread {
				k.Conn.Close(errTooMany)
				keep = false
			}
		}
		if !keep {
			d.knocks = slices.Delete(d.knocks, i, i+1)
		}
	}
}

// read reads k's message if it is there, and reports whether k is still pending.
func (d *door) read(k *pendingKnock) bool {
	f, ok, err := k.Conn.Poll()
	local := k.Conn.Socket() != nil && k.File == nil
	switch {
	case ok && f.Kind == wire.KindWatch && local:
		d.addWatcher(k.SideChannel)
		return false
	case ok:
		if k.Relayed = f.Kind == wire.KindRelay && local; k.Relayed {
			f.Kind = wire.KindKnock
		}
		k.Version = f.Version
		k.Message, err = wire.ParseKnock(f)
	}
	switch refusal := d.config.Refuses(d.refusal); {
	case err != nil:
		k.Conn.Close(handshake.ReasonFor(err))
	case ok && f.Version < wire.MinVersion:
		d.decline(k, versionReason(f.Version))
	case ok && k.File != nil && (!d.serves(k.Message.Target) || isElsewhere(k.Message)):
		k.Conn.Close(errElsewhere)
	case ok && refusal != nil && !d.declinesLate():
		d.decline(k, refusal)
	default:
		return true
	}
	return false
}

// declinesLate reports whether a refusal has to wait for the connection. That may go
// to a sibling, or pass for that of a declared peer whose hello is due.
func (d *door) declinesLate() bool { return d.hasSiblings() || len(d.config.Peers) > 0 }

// The connections of declinedKnocks still come, and would otherwise pass for those
// of plain clients. They decide the reason, and count as rivals in markFor.
type declinedKnocks struct {
	count int
	why   error // the last one's
}

func (d *door) decline(k *pendingKnock, why error) {
	d.noteDeclined(k.Message, why)
	k.Conn.Close(why)
}

func (d *door) noteDeclined(addresses wire.Knock, why error) {
	next := &declinedKnocks{1, why}
	if earlier, _ := d.declined.Get(addresses); earlier != nil {
		next.count = min(earlier.count+1, maxKnocks)
	}
	d.declined.Put(addresses, next)
}

// whyDeclined returns the reason for the connection with these addresses, or nil. With
// no exact match, an unread knock is the best guess for a dialer on this host.
func (d *door) whyDeclined(addresses wire.Knock) error {
	if found, _ := d.declined.Get(addresses); found != nil && found.count > 0 {
		found.count--
		return found.why
	}
	if addresses != (wire.Knock{}) && fromThisHost(addresses) {
		return d.whyDeclined(wire.Knock{})
	}
	return nil
}

func (d *door) declineOldest(why error) {
	d.decline(d.knocks[0], why)
	d.knocks = slices.Delete(d.knocks, 0, 1)
}

func (d *door) DeclineAll(why error) bool {
	had := len(d.knocks) > 0
	d.readKnocks()
	for _, k := range d.knocks {
		d.decline(k, why)
	}
	for _, addresses := range d.peerings.DeclineAll(why) {
		d.noteDeclined(addresses, why)
	}
	d.knocks = nil
	d.scheduleReaper()
	return had
}

// scheduleReaper follows each change of d.knocks, so that no timer runs without them.
func (d *door) scheduleReaper() {
	var wait time.Duration
	if n := len(d.knocks); n > 0 {
		wait = reapEvery
		if newest := d.knocks[n-1]; !newest.isRead() && time.Since(newest.since) < reapEvery {
			wait = rereadEvery
		}
	} else if d.isNudged() { // the listener has to learn when their dialers give up
		wait = reapEvery
	}
	switch {
	case wait == 0 && d.reapIn != 0:
		d.reaper.Stop()
	case wait == 0 || d.reapIn != 0 && d.reapIn <= wait:
		return
	case d.reaper == nil:
		d.reaper = time.AfterFunc(wait, d.reap)
	default:
		d.reaper.Reset(wait)
	}
	d.reapIn = wait
}

// reap drops the knocks whose dial failed, or whose connection never came.
func (d *door) reap() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.reapIn = 0
	d.readKnocks()
	d.knocks = slices.DeleteFunc(d.knocks, func(k *pendingKnock) bool {
		dead := time.Since(k.since) > handshake.ServerTimeout || k.hungUp()
		if dead && k.isRead() {
			d.decline(k, errLate)
		} else if dead {
			k.Conn.Close(errLate) // it never knocked, so it will not connect
		}
		return dead
	})
	d.scheduleReaper()
}
