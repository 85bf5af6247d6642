package discover

import (
	"context"
	"errors"
	"slices"
	"syscall"
	"time"

	"github.com/l5net/l5/internal/handshake"
	"github.com/l5net/l5/internal/sys/sock"
	"github.com/l5net/l5/internal/wire"
)

// Listeners with one address are siblings. Each holds a name with an index, and a
// dialer knocks at all of them. So that the indexes stay dense, each watches the
// sibling below, and moves down when that one goes.

// A namedSocket listens at one of a door's names.
type namedSocket struct {
	*sock.Unix
	name string
	file *sock.File // nil unless it is in the shared directory
}

// takeName takes the door's first index.
func (d *door) takeName() error {
	index, err := d.moveDown(maxSiblings)
	switch {
	case err != nil:
		return err
	case index == 0:
		_ = d.refreshRemote() // it is kept as a reason
	default:
		// The sibling must know of this door before any knock can come to both.
		below := d.watch(index - 1)
		d.goroutines.Go(func() { d.keepLowest(index, below) })
	}
	return nil
}

// keepLowest keeps the door at the lowest free index, until that is 0.
func (d *door) keepLowest(index int, below *sock.Unix) {
	// The hang-up says when to try. The pause is for a sibling that keeps
	// hanging up, or that cannot be reached.
	for pause := time.Duration(0); ; below = d.watch(index - 1) {
		if began := time.Now(); below != nil {
			_ = below.Await(below.HungUp)
			if time.Since(began) > lingerTime/2 {
				pause = 0
			}
		}
		if !d.sleep(pause) { // Close closes below
			return
		}
		pause = min(2*pause+time.Millisecond, 5*time.Second)
		if index, _ = d.moveDown(index); below != nil {
			below.Close() // see handOver
		}
		if index == 0 {
			break
		}
	}
	// A killed sibling's names and its remote door go in no fixed order.
	for pause := time.Millisecond; errors.Is(d.refreshRemote(), syscall.EADDRINUSE) && pause < time.Second && d.sleep(pause); {
		pause *= 2
	}
}

// sleep reports whether the door is still open after pause.
func (d *door) sleep(pause time.Duration) bool {
	select {
	case <-d.ctx.Done():
	case <-time.After(pause):
	}
	return !d.closed()
}

// moveDown takes the lowest free index under from, and returns it, or else from.
func (d *door) moveDown(from int) (int, error) {
	for index := range from {
		name := siblingName(d.name, index)
		socket, err := sock.Listen(name)
		if err == nil {
			d.listenAt(index, namedSocket{Unix: socket, name: name})
			return index, nil
		} else if !errors.Is(err, syscall.EADDRINUSE) {
			return from, err
		}
	}
	return from, nil
}

func (d *door) listenAt(index int, s namedSocket) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed() {
		s.Close()
		return
	}
	// A dialer may have passed the new name already, on its way up to the old.
	if n := len(d.sockets); n > 0 {
		old := d.sockets[n-1]
		d.goroutines.Go(func() {
			if d.sleep(lingerTime) {
				d.giveUpName(old)
			}
		})
	}
	d.index, d.sockets = index, append(d.sockets, s)
	d.tellPeerings()
	d.dropWatchers(func(handshake.SideChannel) bool { return true }) // more indexes may be free
	d.serve(s)
}

// tellPeerings follows a change of the names at which new dialers find the door.
func (d *door) tellPeerings() {
	var names []string
	for _, s := range slices.Concat(d.sockets[max(len(d.sockets)-1, 0):], d.files()) {
		names = append(names, s.name)
	}
	d.peerings.SetDoor(names...)
}

func (d *door) giveUpName(s namedSocket) {
	d.mu.Lock()
	d.sockets = slices.DeleteFunc(d.sockets, func(other namedSocket) bool { return other == s })
	d.mu.Unlock()
	s.Close()

	d.mu.Lock()
	defer d.mu.Unlock()
	d.dropWatchers(func(w handshake.SideChannel) bool { return w.Door == s.name })
}

// watch returns a socket that hangs up when index may be free, or nil.
func (d *door) watch(index int) *sock.Unix {
	socket, _, err := sock.Dial(siblingName(d.name, index))
	if err != nil {
		return nil
	}
	_ = handshake.NewConn(socket).Send(wire.Bare(wire.KindWatch)) // a failure shows as a hang-up
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.watching = socket; d.closed() {
		socket.Close()
	}
	return socket
}

// addWatcher keeps w open while the door holds w's name, which is all that it asks.
func (d *door) addWatcher(w handshake.SideChannel) {
	d.dropWatchers(watcherLeft)
	if len(d.watchers) < maxWatchers && slices.ContainsFunc(d.sockets, func(s namedSocket) bool { return s.name == w.Door }) {
		d.watchers = append(d.watchers, w)
	} else {
		w.Conn.Close(nil)
	}
}

// handOver tells watchers that their door's names are free, and waits until they have
// moved, which their hang-up says. Otherwise a dial just after Close might find no door.
func handOver(watchers []handshake.SideChannel) {
	for _, w := range watchers {
		w.Conn.Socket().StopSending()
	}
	deadline := time.Now().Add(handOverTimeout)
	for _, w := range watchers {
		_ = handshake.AwaitReadable(context.Background(), w.Conn.Channel, deadline)
		w.Conn.Close(nil)
	}
}

func watcherLeft(w handshake.SideChannel) bool { return w.Conn.Channel.HungUp() }

func (d *door) dropWatchers(drop func(handshake.SideChannel) bool) {
	d.watchers = slices.DeleteFunc(d.watchers, func(w handshake.SideChannel) bool {
		gone := drop(w)
		if gone {
			w.Conn.Close(nil)
		}
		return gone
	})
}

func (d *door) HasSiblings() bool {
	d.acceptKnocks() // a watcher may have just come
	d.scheduleReaper()
	return d.hasSiblings()
}

func (d *door) hasSiblings() bool {
	d.dropWatchers(watcherLeft)
	return d.noName == nil && d.index > 0 || len(d.sockets) > 1 || len(d.watchers) > 0
}
