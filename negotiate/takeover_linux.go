package negotiate

import (
	"slices"
	"time"

	"github.com/l5net/l5/internal/sock"
	"github.com/l5net/l5/internal/wire"
)

// takeOver waits until the door's name is free, and returns the socket that
// then holds it, or nil after Close. In a graceful restart the old process
// still holds the name when the new one starts to listen.
func (d *door) takeOver() *sock.Unix {
	// The holder's hang-up says when to try. The pause is for a holder that
	// keeps hanging up, or that cannot be reached.
	for pause := time.Duration(0); ; pause = min(2*pause+time.Millisecond, 5*time.Second) {
		select {
		case <-d.quit:
			return nil
		case <-time.After(pause):
		}
		if side, _, err := sock.Dial(d.name); err == nil {
			side.RefuseDescriptors()
			if d.keep(&d.watching, side) && newChannel(side).send(wire.Bare(wire.KindWatch)) == nil {
				_ = side.Await(side.HungUp)
			}
			side.Close()
		}
		if holding, err := sock.Listen(d.name); err == nil && d.keep(&d.holding, holding) {
			return holding
		}
	}
}

// keep stores s where Close will find it, or closes it if Close has been.
func (d *door) keep(field **sock.Unix, s *sock.Unix) bool {
	d.mu.Lock()
	defer d.unlock()
	if d.closed {
		s.Close()
	} else {
		*field = s
	}
	return !d.closed
}

// addWatcher keeps c open until the door closes, which is all that it asks.
func (d *door) addWatcher(c *caller) {
	d.watchers = slices.DeleteFunc(append(d.watchers, c), func(w *caller) bool {
		gone := w.ch.side.HungUp() || w == c && len(d.watchers) >= maxWatchers
		if gone {
			w.dismiss(nil)
		}
		return gone
	})
}
