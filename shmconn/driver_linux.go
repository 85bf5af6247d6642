package shmconn

import (
	"context"
	"errors"
	"fmt"
	"math/bits"

	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/handshake"
	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/ring"
	"github.com/l5net/l5/internal/sys/memfd"
	"github.com/l5net/l5/internal/sys/sock"
	"github.com/l5net/l5/internal/wire"
)

const (
	// ringSize, less ring.Slack, exceeds the 3.7 MiB that TCP buffers on
	// loopback. Programs that write before they read depend on that depth.
	ringSize = 4 << 20

	// A dialer joins rings of these sizes, so that ringSize can change.
	minRingSize = 2 * ring.Slack
	maxRingSize = 64 << 20

	// headerSize keeps the rings on page boundaries on every architecture.
	headerSize = 64 << 10
)

// Driver is not for programs. It is the transport's line in package negotiate's table.
func Driver() link.Driver { return handshake.Driver(driver{}) }

type driver struct{}

func (driver) Traits() link.Traits { return link.Traits{Transport: link.SHM, Local: true} }

func (driver) Offer(s handshake.Session) (handshake.Terms, handshake.Pending, error) {
	socket, ok := s.Side.(*sock.Unix)
	if !ok {
		return handshake.Terms{}, nil, reason.ErrNotLocal
	}
	if err := reserve(); err != nil {
		return handshake.Terms{}, nil, err
	}
	mem, fd, err := memfd.Create(headerSize + 2*ringSize)
	if err != nil {
		release()
		return handshake.Terms{}, nil, err
	}
	terms := handshake.Terms{Params: wire.Segment{RingSize: ringSize}.Append(nil), FD: fd}
	return terms, newPending(mem, socket, toDialer), nil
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
	size := segment.RingSize
	if size < minRingSize || size > maxRingSize || bits.OnesCount32(size) != 1 {
		return nil, reason.ErrHandshake.With(fmt.Sprintf("a ring of %d bytes was offered", size))
	}
	if t.FD < 0 {
		return nil, reason.ErrSystem.With("the shared memory's descriptor did not arrive, as when too many files are open")
	}
	if err := reserve(); err != nil {
		return nil, err
	}
	mem, err := memfd.Open(t.FD, headerSize+2*int(size))
	if err != nil {
		release()
		if errors.Is(err, memfd.ErrUnsafe) {
			err = reason.ErrHandshake.Because(err)
		}
		return nil, err
	}
	return newPending(mem, socket, toListener), nil
}

// reserve claims what a link holds: a mapping and the bell. Ring bytes are
// counted as they are touched, and a new link needs only that some are left.
func reserve() error {
	if err := budget.RingBytes.Take(0); err != nil {
		return err
	}
	if err := budget.Mappings.Take(1); err != nil {
		return err
	}
	err := budget.Descriptors.Take(1)
	if err != nil {
		budget.Mappings.Add(-1)
	}
	return err
}

func release() {
	budget.Mappings.Add(-1)
	budget.Descriptors.Add(-1)
}

// The rings, in the order that they have in the segment.
const (
	toListener = iota
	toDialer
)

// pending is a link that is yet to be committed.
type pending struct{ c *conn }

// newPending lays a link over mem, of which this end writes the ring out.
func newPending(mem []byte, socket *sock.Unix, out int) pending {
	c := &conn{mem: mem, bell: bell{Unix: socket, fd: socket.FD()}}
	in, size := 1-out, (len(mem)-headerSize)/2
	c.trim.out, c.trim.in = mem[headerSize+out*size:][:size:size], mem[headerSize+in*size:][:size:size]
	c.tx = ring.NewWriter(ring.ControlAt(mem[out*ring.ControlSize:]), c.trim.out, &c.bell)
	c.rx = ring.NewReader(ring.ControlAt(mem[in*ring.ControlSize:]), c.trim.in, &c.bell)
	c.rx.OnFarRead(memfd.TableStart(c.trim.in), func() { c.schedule() })
	return pending{c}
}

func (p pending) Commit() link.Link {
	p.c.bell.RefuseDescriptors()
	return p.c
}

func (p pending) Abort() {
	p.c.tx.SetEnd(ring.Closed | ring.Aborted) // a peer that has just committed must see a reset, not EOF
	memfd.Unmap(p.c.mem)
	release()
}
