package unixconn

import (
	"context"

	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/handshake"
	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/sys/sock"
)

// wantBuffer is TCP's depth. The kernel grants net.core.wmem_max at most, and
// then doubles it for its own bookkeeping.
const wantBuffer = 4 << 20

// Driver is not for programs. It is the transport's line in package negotiate's table.
func Driver() link.Driver { return handshake.Driver(driver{}) }

type driver struct{}

func (driver) Traits() link.Traits {
	return link.Traits{Transport: link.Unix, Local: true, StandsInFor: link.SHM}
}

func (driver) Offer(s handshake.Session) (handshake.Terms, handshake.Pending, error) {
	p, err := newPending(s)
	return handshake.Terms{FD: -1}, p, err
}

func (driver) Join(_ context.Context, s handshake.Session, _ handshake.Terms) (handshake.Pending, error) {
	return newPending(s)
}

// pending is a link that is yet to be committed.
type pending struct{ c *conn }

func newPending(s handshake.Session) (handshake.Pending, error) {
	socket, ok := s.Side.(*sock.Unix)
	if !ok {
		return nil, reason.ErrHandshake.With("a Unix socket was offered where there is none")
	}
	if err := budget.Descriptors.Take(1); err != nil {
		return nil, err
	}
	raw, _ := socket.SyscallConn()
	return pending{&conn{socket: socket, raw: raw, fd: socket.FD(), tcp: s.TCP}}, nil
}

func (p pending) Commit() link.Link {
	p.c.socket.RefuseDescriptors()
	_ = unix.SetsockoptInt(p.c.fd, unix.SOL_SOCKET, unix.SO_SNDBUF, wantBuffer)
	return p.c
}

func (pending) Abort() { budget.Descriptors.Add(-1) }
