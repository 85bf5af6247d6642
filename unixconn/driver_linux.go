package unixconn

import (
	"context"
	"net"

	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/link"
)

// wantBuffer is TCP's depth. The kernel grants net.core.wmem_max at most, and
// then doubles it for its own bookkeeping.
const wantBuffer = 4 << 20

// Driver returns the transport's entry in package negotiate's table.
func Driver() link.Driver { return driver{} }

type driver struct{}

func (driver) Offer(s link.Session) (link.Terms, link.Pending, error) {
	p, err := newPending(s)
	return link.Terms{FD: -1}, p, err
}

func (driver) Join(_ context.Context, s link.Session, _ link.Terms) (link.Pending, error) {
	return newPending(s)
}

type pending struct {
	socket link.Socket
	tcp    net.Conn
}

func newPending(s link.Session) (link.Pending, error) {
	socket, ok := s.Side.(link.Socket)
	if !ok {
		return nil, link.ErrHandshake.With("a Unix socket was offered where there is none")
	}
	if err := budget.Descriptors.Take(1); err != nil {
		return nil, err
	}
	return pending{socket, s.TCP}, nil
}

func (p pending) Commit() link.Link {
	p.socket.RefuseDescriptors()
	c := &conn{bell: bell{p.socket}, fd: p.socket.FD(), tcp: p.tcp}
	_ = unix.SetsockoptInt(c.fd, unix.SOL_SOCKET, unix.SO_SNDBUF, wantBuffer)
	return c
}

func (pending) Abort() { budget.Descriptors.Add(-1) }
