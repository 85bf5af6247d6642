package handshake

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

// Declared peers in different network namespaces do not knock. If they
// share a directory, the listener makes a socket there for this one handshake.
// That dir socket becomes the side channel, and the rest goes as after a knock.

// maxStrangers bounds the other connections that may be ahead of the dialer's.
const maxStrangers = 64

var errNoDialer = errors.New("the dialer did not come to the socket there")

// DirReason is the reason for an error about the shared directory.
func (c *Config) DirReason(err error) error {
	return reason.ErrDirectory.Because(fmt.Errorf("%s: %w", c.Dir, err))
}

// offerDirSocket sees to it that a Unix socket joins the ends, or returns why none can.
func (h *Server) offerDirSocket(ctx context.Context, hello wire.Hello) (why, err error) {
	switch {
	case h.conn() != h.inband:
		return nil, nil
	case h.side.Load() != nil || !hello.HasDir && h.config.Dir == "":
		return ErrNoSharedDir, nil
	case !hello.HasDir:
		return reason.ErrDirectory.With("the listener has L5NET_DIR, and the dialer does not"), nil
	case h.config.Dir == "":
		return reason.ErrDirectory.With("L5NET_DIR is not set"), nil
	}
	if err := budget.Descriptors.Take(2); err != nil {
		return err, nil
	}
	defer budget.Descriptors.Add(-2) // a link counts its own
	dir := sock.Dir(h.config.Dir)
	socket, name, err := dir.Listen()
	if err != nil {
		return h.config.DirReason(err), nil
	}
	defer socket.Close()
	defer dir.Remove(name)

	m := wire.DirSocket{Name: name, Secret: newSecret()}
	if err := h.inband.Send(m.Frame()); err != nil {
		return nil, err
	}
	if why, err := h.awaitSync(ctx); why != nil || err != nil {
		return why, err
	}
	side, err := acceptDialer(socket, m)
	if err != nil {
		why = h.config.DirReason(err)
		return why, h.inband.SendReason(wire.KindRefuse, why)
	}
	side.onStall = h.inband.onStall
	h.side.Store(side)
	return nil, h.inband.Send(wire.Bare(wire.KindSync))
}

// acceptDialer returns the connection that has repeated m. The dialer did so
// before its sync, so nothing waits. Others, such as a sweep, may have come too.
func acceptDialer(socket *sock.Unix, m wire.DirSocket) (*Conn, error) {
	for range maxStrangers {
		accepted, err := socket.TryAccept()
		if accepted == nil {
			return nil, cmp.Or(err, errNoDialer)
		}
		c := NewConn(accepted)
		if f, ok, _ := c.Poll(); ok {
			if repeated, err := wire.ParseDirSocket(f); err == nil && repeated == m {
				return c, nil
			}
		}
		c.Close(nil)
	}
	return nil, errNoDialer
}

// swept holds the directories that a dialer has swept. A listener sweeps
// whenever it starts.
var swept sync.Map

// joinDirSocket is the dialer's part of offerDirSocket.
func (h *clientHandshake) joinDirSocket(ctx context.Context, f wire.Frame) (why, err error) {
	m, err := wire.ParseDirSocket(f)
	if err != nil {
		return nil, err
	}
	dir := sock.Dir(h.config.Dir)
	if _, done := swept.LoadOrStore(dir, true); !done {
		dir.Sweep()
	}
	socket, err := dir.Dial(m.Name)
	if err != nil {
		why = h.config.DirReason(err)
		return why, h.inband.SendReason(wire.KindRefuse, why)
	}
	side := NewConn(socket)
	_ = side.Send(m.Frame()) // a failure shows in the listener's answer
	socket.AllowDescriptors()
	if err = h.inband.Send(wire.Bare(wire.KindSync)); err == nil {
		why, err = h.awaitSync(ctx)
	}
	if why != nil || err != nil {
		side.Close(nil)
	} else {
		h.side.Store(side)
	}
	return why, err
}

// awaitSync returns nothing for a sync, and the reason for a refusal.
func (h *exchange) awaitSync(ctx context.Context) (why, err error) {
	f, err := h.inband.Receive(ctx, h.deadline)
	if err != nil || f.Kind == wire.KindSync {
		return nil, err
	}
	return PeerReason(f, wire.KindRefuse)
}
