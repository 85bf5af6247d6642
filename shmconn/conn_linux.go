package shmconn

import (
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/l5net/l5/internal/ledger"
	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/peering"
	"github.com/l5net/l5/internal/pool"
	"github.com/l5net/l5/internal/ring"
	"github.com/l5net/l5/internal/sys/mono"
)

// probeEvery bounds how often a writer that gets no replies asks the kernel
// whether its peer lives. A death leaves no mark in the rings.
const probeEvery = 100 * time.Microsecond

var (
	errIndex = fmt.Errorf("%w: %w", link.ErrCorrupt, ring.ErrIndex)
	errFlood = fmt.Errorf("%w: it keeps ringing with no data or room to show", link.ErrCorrupt)
)

// conn implements link.Link.
type conn struct {
	slot *peering.Slot
	peer *peering.Peering // slot's, one load nearer
	rx   *pool.Reader     // the Read call's; others only load its atomic state
	tx   *pool.Writer     // the Write call may ask it about the reader without its lock

	writeBuffer atomic.Int32

	_ [64]byte // a reader and a writer often run on different CPUs

	// These are the Write call's.
	progress uint64        // rx.Progress at the last write
	probed   time.Duration // mono.Now at the last probe
	head     uint64        // tx.Progress at the last try
	depth    int           // likewise
}

// newConn takes over an open slot.
func newConn(slot *peering.Slot) *conn {
	c := &conn{slot: slot, peer: slot.Peering, probed: mono.Now()}
	c.tx, c.rx = slot.Rings()
	return c
}

func (c *conn) Attach(func(link.Dir)) link.Profile {
	return link.Profile{Bells: [2]link.Bell{c.slot.Bell(link.Read), c.slot.Bell(link.Write)}, Woke: &c.slot.Woke, IgnoresTCP: true}
}

// List implements link.Listed.
func (c *conn) List(*ledger.Entry) ledger.Path { return c.slot.Path() }

// peerState returns how the peer has ended, and whether its socket is closed.
// A peer stores its end before it closes the socket, so the loads go the other
// way round: else a reset could pass for a death, which reads as EOF.
func (c *conn) peerState() (end ring.End, dead bool) {
	dead = c.peer.Dead()
	return c.rx.End(), dead
}

// peerGone reports whether the peer reads no more, and how it has ended.
func (c *conn) peerGone() (bool, ring.End) {
	end, dead := c.peerState()
	return dead || end&(ring.Closed|ring.Aborted) != 0, end
}

func (c *conn) TryRead(p []byte) (int, error) {
	// The end is loaded first: bytes written before it are then in the ring.
	end, dead := c.peerState()
	n, err := c.rx.Read(p)
	return c.readResult(n, err, end, dead)
}

func (c *conn) TryDrain(drain func([]byte) int) (int, error) {
	end, dead := c.peerState()
	n, err := c.rx.Drain(drain)
	if n == 0 && err == nil && c.rx.Waiting() {
		return 0, nil // drain took none, so this is not the end
	}
	return c.readResult(n, err, end, dead)
}

func (c *conn) readResult(n int, err error, end ring.End, dead bool) (int, error) {
	switch {
	case n > 0:
		c.peer.Moved()
		return n, nil
	case errors.Is(err, ring.ErrCut):
		return 0, link.ErrReset
	case err != nil:
		return 0, errIndex
	case dead && c.peer.Flooded():
		return 0, errFlood
	case isReset(end):
		return 0, link.ErrReset
	case dead:
		c.peer.FreeIfDead()
		return 0, io.EOF
	case end != 0:
		return 0, io.EOF
	}
	return 0, nil
}

// isReset follows TCP, where a reset after a FIN shows only as EPIPE.
func isReset(e ring.End) bool { return e&(ring.Aborted|ring.Finished) == ring.Aborted }

func (c *conn) TryWrite(p []byte) (n int, err error) {
	c.tx.Lock()
	if err = c.begin(); err == nil {
		n, err = c.wrote(c.tx.Write(p, c.depth))
	}
	c.tx.Unlock()
	return n, err
}

func (c *conn) TryFill(fill func([]byte) int) (int, error) {
	c.tx.Lock()
	defer c.tx.Unlock()
	if err := c.begin(); err != nil {
		return 0, err
	}
	return c.wrote(c.tx.Fill(fill, c.depth))
}

func (c *conn) Room() int {
	c.tx.Lock()
	defer c.tx.Unlock()
	c.tx.Reclaim()
	c.noteProgress(0)
	c.depth = c.allowedDepth()
	room := min(c.depth-c.tx.Backlog(), c.tx.Room(link.MinRoom))
	if c.tx.Block(); room < link.MinRoom && !c.Ready(link.Write) {
		return 0
	}
	c.tx.Unblock()
	return max(room, link.MinRoom)
}

func (c *conn) Push(p []byte) (int, error) {
	c.tx.Lock()
	defer c.tx.Unlock()
	if err := c.begin(); err != nil {
		return 0, err
	}
	// Room may have been given for more than is allowed by now.
	return c.wrote(c.tx.Push(p, link.MaxDepth+link.MinRoom+link.Overshoot))
}

func (c *conn) allowedDepth() int { return link.Depth(int(c.writeBuffer.Load()), c.tx.ReadBuffer()) }

func (c *conn) SetBuffer(d link.Dir, size int) {
	if d == link.Read {
		c.rx.SetBuffer(size)
	} else {
		c.writeBuffer.Store(int32(size))
		c.slot.Relieve()
	}
}

// begin prepares a write, or returns why it fails.
func (c *conn) begin() error {
	c.tx.Resume()
	c.depth = c.allowedDepth()
	return c.refusal()
}

// noteProgress counts the peer's reads too: it can ring for less room than the writer
// needs, and that is no flood.
func (c *conn) noteProgress(written int) {
	if head := c.tx.Progress(); written > 0 || head != c.head {
		c.head = head
		c.peer.Moved()
	}
}

func (c *conn) wrote(n int, err error) (int, error) {
	c.noteProgress(n)
	if err != nil {
		return n, errIndex
	}
	return n, nil
}

// refusal returns the error for a write to a peer that has gone. As on TCP, the
// first write after a clean end succeeds; it stays unread, which fails the next.
func (c *conn) refusal() error {
	if progress := c.rx.Progress(); progress != c.progress {
		c.progress = progress
	} else if now := mono.Now(); now-c.probed > probeEvery {
		c.probed = now
		c.peer.HungUp()
	}
	switch gone, end := c.peerGone(); {
	case !gone:
		return nil
	case c.peer.Flooded():
		return errFlood
	case isReset(end), end == 0 && c.tx.Blocked():
		return link.ErrReset
	case end&ring.Aborted != 0, c.tx.Backlog() > 0:
		return syscall.EPIPE
	}
	return nil
}

func (c *conn) Ready(d link.Dir) bool {
	if d == link.Read {
		return c.rx.Poll() || c.rx.End() != 0 || c.peer.Dead()
	}
	gone, _ := c.peerGone()
	return gone || !c.tx.Blocked() || c.allowedDepth() != c.depth
}

func (c *conn) Arm(d link.Dir) {
	if d == link.Read {
		c.rx.WantData()
	} else {
		c.tx.WantRoom()
	}
}

// Abandon has nothing to do: what the ring took is already the peer's.
func (*conn) Abandon() {}

func (c *conn) CloseWrite() error {
	c.tx.SetEnd(ring.Finished)
	return nil
}

func (c *conn) Close(abort bool) { c.slot.Close(abort || c.rx.Waiting()) }
