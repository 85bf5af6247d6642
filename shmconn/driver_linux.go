package shmconn

import (
	"context"

	"github.com/l5net/l5/internal/handshake"
	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/peering"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/sys/sock"
	"github.com/l5net/l5/internal/wire"
)

// Driver is not for programs. It is the transport's line in package negotiate's table.
func Driver() link.Driver { return handshake.Resumer(driver{}) }

type driver struct{}

func (driver) Traits() link.Traits { return link.Traits{Transport: link.SHM, Since: 2, Local: true} }

func (driver) Offer(s handshake.Session) (handshake.Terms, handshake.Pending, error) {
	socket, ok := s.Side.(*sock.Unix)
	if !ok {
		return handshake.Terms{}, nil, reason.ErrNotLocal
	}
	first, err := peering.Offer(socket, s.Origin)
	if err != nil {
		return handshake.Terms{}, nil, err
	}
	segment, file := first.Terms()
	return handshake.Terms{Params: segment.Append(nil), FD: file}, pending{first}, nil
}

func (driver) Join(_ context.Context, s handshake.Session, t handshake.Terms) (handshake.Pending, error) {
	socket, ok := s.Side.(*sock.Unix)
	if !ok {
		return nil, reason.ErrHandshake.With("shared memory was offered with no socket to pass it")
	}
	segment, err := wire.ParseSegment(t.Params)
	if err != nil {
		return nil, reason.ErrHandshake.Because(err)
	}
	first, err := peering.Join(socket, s.Origin, segment, t.FD)
	if err != nil {
		return nil, err
	}
	return pending{first}, nil
}

func (driver) Resume(slot *peering.Slot) link.Link { return newConn(slot) }

// pending is the first slot of a peering that is yet to be committed.
type pending struct{ first *peering.Slot }

func (p pending) Commit() link.Link {
	p.first.Commit()
	return newConn(p.first)
}

func (p pending) Abort() { p.first.Disown() }
