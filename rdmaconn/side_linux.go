package rdmaconn

import (
	"context"
	"errors"
	"io"
	"net/netip"
	"os"
	"sync"
	"time"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/rdma"
)

// A side is a conn that carries a knock and its claim, before it carries the
// stream. It implements handshake.Remote.
type side struct {
	c *conn

	mu        sync.Mutex
	deadline  time.Time
	interrupt context.CancelFunc // ends the current Await
}

func newSide(c *conn) *side { return &side{c: c} }

func (s *side) Connected(ctx context.Context) error { return s.c.established(ctx) }

func (s *side) Peer() netip.Addr { return s.c.peer() }

func (s *side) Relays() bool {
	s.c.mu.Lock()
	defer s.c.mu.Unlock()
	return s.c.relays
}

func (s *side) isOn(p rdma.Port) bool {
	device, port := s.c.Location()
	return device == p.Device && port == int(p.Number)
}

func (s *side) Send(p []byte, _ int) error {
	c := s.c
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stage != rdma.Established || c.send(p, 0) < len(p) {
		return errors.New("the RDMA connection takes no message")
	}
	return nil
}

func (s *side) Flush(ctx context.Context) error {
	s.c.mu.Lock()
	defer s.c.mu.Unlock()
	return s.c.await(ctx, s.c.tx.confirmed)
}

func (s *side) TryReceive(p []byte) (n, passed int, err error) {
	c := s.c
	c.catchUp(fully)
	c.mu.Lock()
	defer c.mu.Unlock()
	if n, _ = c.read(p); n == 0 && c.hungUpSide() {
		err = io.EOF
	}
	return n, -1, err
}

func (c *conn) hungUpSide() bool { return c.end.down != nil || c.ready(link.Read) && !c.rx.waiting() }

func (s *side) HungUp() bool {
	s.c.mu.Lock()
	defer s.c.mu.Unlock()
	return s.c.end.down != nil || s.c.end.peerGone()
}

func (s *side) Readable() bool {
	s.c.mu.Lock()
	defer s.c.mu.Unlock()
	return s.c.rx.waiting() || s.c.hungUpSide()
}

func (s *side) Await(done func() bool) error {
	for !done() {
		s.mu.Lock()
		ctx, cancel := context.WithDeadline(context.Background(), s.deadline)
		s.interrupt = cancel
		s.mu.Unlock()

		s.c.mu.Lock()
		err := s.c.await(ctx, func() bool { return s.c.rx.waiting() || s.c.hungUpSide() })
		s.c.mu.Unlock()
		cancel()
		if errors.Is(err, context.DeadlineExceeded) {
			return os.ErrDeadlineExceeded
		}
	}
	return nil
}

func (s *side) SetReadDeadline(t time.Time) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.deadline = t; s.interrupt != nil {
		s.interrupt()
	}
	return nil
}

// StopReceiving relies on the device: a message that the peer saw acknowledged
// has completed here, and no later one is acknowledged.
func (s *side) StopReceiving() {
	s.c.mu.Lock()
	defer s.c.mu.Unlock()
	s.c.fall(errors.New("the knock was given up"))
}

// Close lets a decline arrive first, without holding up the caller.
func (s *side) Close() { go s.c.Close(true) }
