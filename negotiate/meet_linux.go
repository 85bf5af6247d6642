package negotiate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/sys/sock"
	"github.com/l5net/l5/internal/wire"
)

// Declared peers in different network namespaces have no door in common. If they
// share a directory, the listener makes a socket there for this one handshake,
// and the rest of it then goes as after a knock.

var errNoDir = errors.New("L5NET_DIR is not set")

func (p *plan) dirReason(err error) error {
	return reason.ErrDirectory.Because(fmt.Errorf("%s: %w", p.dir, err))
}

// convene sees to it that a Unix socket joins the ends, or returns why none can.
func (h *exchange) convene(ctx context.Context, hello wire.Hello) (why, err error) {
	if h.ch != h.inband {
		return nil, nil
	}
	switch {
	case h.knocked != nil || !hello.HasDir && h.plan.dir == "":
		return errAfar, nil
	case !hello.HasDir:
		return reason.ErrDirectory.With("the listener has L5NET_DIR, and the dialer does not"), nil
	case h.plan.dir == "":
		return reason.ErrDirectory.Because(errNoDir), nil
	}
	if err := budget.Descriptors.Take(2); err != nil {
		return err, nil
	}
	defer budget.Descriptors.Add(-2) // a link counts its own
	dir := sock.Dir(h.plan.dir)
	socket, name, err := dir.Listen()
	if err != nil {
		return h.plan.dirReason(err), nil
	}
	defer socket.Close()
	defer dir.Remove(name)

	meet := wire.DirSocket{Name: name, Secret: newSecret()}
	if err := h.inband.send(meet.Frame()); err != nil {
		return nil, err
	}
	if why, err := h.awaitSync(ctx); why != nil || err != nil {
		return why, err
	}
	ch, err := findGuest(socket, meet)
	if err != nil {
		why = h.plan.dirReason(err)
		return why, h.inband.excuse(wire.KindRefuse, why)
	}
	ch.onStall = h.inband.onStall
	h.moveTo(ch)
	return nil, h.inband.send(wire.Bare(wire.KindSync))
}

// findGuest returns the caller that has repeated meet. It did so before its
// sync, so nothing waits. Others, such as a sweep, may have called too.
func findGuest(socket *sock.Unix, meet wire.DirSocket) (*channel, error) {
	for range maxUnread {
		side, err := socket.TryAccept()
		if side == nil {
			return nil, cmp.Or(err, errNoGuest)
		}
		ch := newChannel(side)
		if f, ok, _ := ch.poll(); ok {
			if repeated, err := wire.ParseDirSocket(f); err == nil && repeated == meet {
				return ch, nil
			}
		}
		ch.close()
	}
	return nil, errNoGuest
}

var errNoGuest = errors.New("the dialer did not come to the socket there")

// attend is the dialer's part of convene.
func (h *exchange) attend(ctx context.Context, f wire.Frame) (reason, err error) {
	meet, err := wire.ParseDirSocket(f)
	if err != nil {
		return nil, err
	}
	sweepOnce(h.plan.dir)
	side, err := sock.Dir(h.plan.dir).Dial(meet.Name)
	if err != nil {
		reason = h.plan.dirReason(err)
		return reason, h.inband.excuse(wire.KindRefuse, reason)
	}
	ch := newChannel(side)
	_ = ch.send(meet.Frame()) // a failure shows in the listener's answer
	side.AllowDescriptors()
	if err = h.inband.send(wire.Bare(wire.KindSync)); err == nil {
		reason, err = h.awaitSync(ctx)
	}
	if reason != nil || err != nil {
		ch.close()
	} else {
		h.moveTo(ch)
	}
	return reason, err
}

// awaitSync returns nothing for a sync, and the reason for a refusal.
func (h *exchange) awaitSync(ctx context.Context) (reason, err error) {
	f, err := h.inband.receive(ctx, h.deadline)
	if err != nil || f.Kind == wire.KindSync {
		return nil, err
	}
	return peerReason(f, wire.KindRefuse)
}

func (h *exchange) moveTo(ch *channel) {
	h.ch = ch
	h.met.Store(ch)
}

var swept sync.Map // of a directory's path

// sweepOnce is for dialers. A listener sweeps whenever it starts.
func sweepOnce(dir string) {
	if _, done := swept.LoadOrStore(dir, true); !done {
		sock.Dir(dir).Sweep()
	}
}
