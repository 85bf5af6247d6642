package unixconn

import (
	"context"

	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/handshake"
	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/sys/sock"
	"github.com/l5net/l5/internal/wire"
)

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
	if err := budget.Buffers.Take(0); err != nil {
		return nil, err
	}
	if err := budget.Descriptors.Take(1); err != nil {
		return nil, err
	}
	raw, _ := socket.SyscallConn()
	return pending{&conn{socket: socket, raw: raw, fd: socket.FD(), tcp: s.TCP, takesNotices: s.Version >= wire.NoticesSince}}, nil
}

func (p pending) Commit() link.Link {
	p.c.socket.RefuseDescriptors()
	p.c.buffer.open(p.c.fd, p.c.wakeWriter)
	return p.c
}

func (pending) Abort() { budget.Descriptors.Add(-1) }
