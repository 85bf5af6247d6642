package negotiate

import (
	"errors"
	"slices"
	"syscall"
	"time"

	"github.com/l5net/l5/internal/sys/sock"
	"github.com/l5net/l5/internal/wire"
)

// Listeners with one address are siblings. Each holds a numbered name, its slot,
// and a dialer knocks at all of them. So that the numbers stay dense, each
// watches the holder of the slot below, and moves down when that one goes.

// An entrance is a socket that listens at one of a door's names.
type entrance struct {
	socket *sock.Unix
	name   string
}

// open takes the door's first slot.
func (d *door) open() error {
	slot, err := d.moveDown(maxSiblings)
	switch {
	case err != nil:
		return err
	case slot == 0:
		_ = d.openRemote() // it is kept as a reason
	default:
		// The sibling must know of this door before any knock can come to both.
		below := d.watch(slot - 1)
		d.done.Go(func() { d.descend(slot, below) })
	}
	return nil
}

// descend keeps the door in the lowest free slot, until that is 0.
func (d *door) descend(slot int, below *sock.Unix) {
	// The hang-up says when to try. The pause is for a holder that keeps
	// hanging up, or that cannot be reached.
	for pause := time.Duration(0); ; below = d.watch(slot - 1) {
		if began := time.Now(); below != nil {
			_ = below.Await(below.HungUp)
			if below.Close(); time.Since(began) > lingerTime/2 {
				pause = 0
			}
		}
		if !d.sleep(pause) {
			return
		}
		pause = min(2*pause+time.Millisecond, 5*time.Second)
		if slot, _ = d.moveDown(slot); slot == 0 {
			break
		}
	}
	// A killed holder's names and its RDMA port go in no fixed order.
	for pause := time.Millisecond; errors.Is(d.openRemote(), syscall.EADDRINUSE) && pause < time.Second && d.sleep(pause); {
		pause *= 2
	}
}

// sleep reports whether the door is still open after pause.
func (d *door) sleep(pause time.Duration) bool {
	select {
	case <-d.ctx.Done():
	case <-time.After(pause):
	}
	return d.ctx.Err() == nil
}

// moveDown takes the lowest free slot under from, and returns it, or else from.
func (d *door) moveDown(from int) (int, error) {
	for slot := range from {
		name := slotName(d.name, slot)
		socket, err := sock.Listen(name)
		if err == nil {
			d.hold(slot, entrance{socket, name})
			return slot, nil
		} else if !errors.Is(err, syscall.EADDRINUSE) {
			return from, err
		}
	}
	return from, nil
}

func (d *door) hold(slot int, e entrance) {
	d.mu.Lock()
	defer d.unlock()
	if d.closed {
		e.socket.Close()
		return
	}
	// A dialer may have passed the new name already, on its way up to the old.
	if n := len(d.entrances); n > 0 {
		old := d.entrances[n-1]
		d.done.Go(func() {
			if d.sleep(lingerTime) {
				d.leave(old)
			}
		})
	}
	d.slot, d.entrances = slot, append(d.entrances, e)
	dismissAll(&d.watchers, nil) // more slots may be free
	d.done.Go(func() { _ = e.socket.Await(d.answer) })
}

func (d *door) leave(e entrance) {
	d.mu.Lock()
	d.entrances = slices.DeleteFunc(d.entrances, func(other entrance) bool { return other == e })
	d.unlock()
	e.socket.Close()

	d.mu.Lock()
	defer d.unlock()
	d.dropWatchers(func(w *caller) bool { return w.name == e.name })
}

// watch returns a socket that hangs up when slot may be free, or nil.
func (d *door) watch(slot int) *sock.Unix {
	side, _, err := sock.Dial(slotName(d.name, slot))
	if err != nil {
		return nil
	}
	_ = newChannel(side).send(wire.Bare(wire.KindWatch)) // a failure shows as a hang-up
	d.mu.Lock()
	defer d.unlock()
	if d.watching = side; d.closed {
		side.Close()
	}
	return side
}

// addWatcher keeps c open while the door holds c's name, which is all that it asks.
func (d *door) addWatcher(c *caller) {
	d.dropWatchers(func(w *caller) bool { return w.ch.side.HungUp() })
	if len(d.watchers) < maxWatchers && slices.ContainsFunc(d.entrances, func(e entrance) bool { return e.name == c.name }) {
		d.watchers = append(d.watchers, c)
	} else {
		c.dismiss(nil)
	}
}

func (d *door) dropWatchers(drop func(*caller) bool) {
	d.watchers = slices.DeleteFunc(d.watchers, func(w *caller) bool {
		gone := drop(w)
		if gone {
			w.dismiss(nil)
		}
		return gone
	})
}

func (d *door) HasSiblings() bool {
	d.mu.Lock()
	defer d.unlock()
	_ = d.admit() // a watch may have just come
	d.dropWatchers(func(w *caller) bool { return w.ch.side.HungUp() })
	return d.noName == nil && d.slot > 0 || len(d.entrances) > 1 || len(d.watchers) > 0
}

func (d *door) MayShareSocket() bool { return !d.ownPort && d.HasSiblings() }
