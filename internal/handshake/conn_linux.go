package handshake

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/spin"
	"github.com/l5net/l5/internal/sys/sock"
	"github.com/l5net/l5/internal/wire"
)

// A Conn reads and writes whole messages on a Channel. It never reads past a
// message's end: what follows the last one belongs to the link.
type Conn struct {
	Channel Channel
	Spin    bool // poll before a sleep, if the peer is on this host

	onStall  func() // called before each sleep; may be nil
	reserved bool   // it counts in budget.Descriptors

	// mu lets another goroutine ask stalled.
	mu       sync.Mutex
	partial  []byte // the start of the next message
	passedFD int    // the descriptor that came with the last message
	empty    bool   // the last read found nothing
	blocked  bool   // inside stall
}

// NewConn takes over ch.
func NewConn(ch Channel) *Conn { return &Conn{Channel: ch, passedFD: sock.NoFD} }

// Socket returns the Channel if it is a Unix socket, and otherwise nil.
func (c *Conn) Socket() *sock.Unix {
	socket, _ := c.Channel.(*sock.Unix)
	return socket
}

// Reserve counts c in budget.Descriptors, until it closes or a link takes it over.
func (c *Conn) Reserve() error {
	err := budget.Descriptors.Take(1)
	c.reserved = err == nil
	return err
}

// Send does not wait.
func (c *Conn) Send(f wire.Frame) error { return c.Channel.Send(f.Append(nil), sock.NoFD) }

// SendReason sends a refusal or a decline.
func (c *Conn) SendReason(k wire.Kind, why error) error { return c.Send(encodeReason(why).Frame(k)) }

// Flush waits until what was sent to another host has arrived.
func (c *Conn) Flush(ctx context.Context, deadline time.Time) error {
	remote, ok := c.Channel.(Remote)
	if !ok {
		return nil
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	if err := remote.Flush(ctx); err != nil {
		return fmt.Errorf("a message may or may not have arrived: %w", err)
	}
	return nil
}

// Poll returns the next message if all of it has arrived.
func (c *Conn) Poll() (f wire.Frame, ok bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.empty = false
	for {
		f, missing, err := wire.Parse(c.partial)
		if missing == 0 {
			c.partial = nil
			return f, err == nil, err
		}
		more := make([]byte, missing)
		n, fd, err := c.Channel.TryReceive(more)
		if fd != sock.NoFD {
			sock.CloseFD(c.passedFD)
			c.passedFD = fd
		}
		if errors.Is(err, io.EOF) && len(c.partial) > 0 {
			err = io.ErrUnexpectedEOF
		}
		if n == 0 {
			c.empty = err == nil
			return f, false, err
		}
		c.partial = append(c.partial, more[:n]...)
	}
}

// Receive waits for the next message.
func (c *Conn) Receive(ctx context.Context, deadline time.Time) (f wire.Frame, err error) {
	if err := ctx.Err(); err != nil {
		return f, err
	}
	if c.Spin && c.Socket() != nil {
		spin.Briefly(c.Channel.Readable)
	}
	ok := false
	arrived := func() bool {
		if f, ok, err = c.Poll(); !ok && err == nil && c.onStall != nil {
			c.onStall()
		}
		return ok || err != nil
	}
	if waitErr := bounded(ctx, c.Channel, deadline, func() error { return c.Channel.Await(arrived) }); waitErr != nil {
		// The peer may have been on time while this process was stopped.
		if f, ok, err = c.Poll(); !ok && err == nil {
			err = waitErr
		}
	}
	return f, err
}

// AwaitReadable returns nil once ch is readable, and leaves it with no deadline.
func AwaitReadable(ctx context.Context, ch Channel, deadline time.Time) error {
	defer func() { _ = ch.SetReadDeadline(time.Time{}) }()
	return bounded(ctx, ch, deadline, func() error { return ch.Await(ch.Readable) })
}

// bounded runs a read of ch, which deadline or the end of ctx interrupts. Once it
// has returned, ctx cannot touch ch, which a link may then take over.
func bounded(ctx context.Context, ch Channel, deadline time.Time, read func() error) error {
	_ = ch.SetReadDeadline(deadline)
	var interrupted sync.Mutex // a channel would belong to a bubble of testing/synctest
	interrupted.Lock()
	stop := context.AfterFunc(ctx, func() {
		defer interrupted.Unlock()
		_ = ch.SetReadDeadline(time.Unix(1, 0))
	})
	err := read()
	if !stop() {
		interrupted.Lock()
	}
	return err
}

// stalled reports whether this end waits, and the peer has sent nothing since.
func (c *Conn) stalled() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.blocked || c.empty && !c.Channel.Readable()
}

// stall runs a wait for the peer that is not a Receive.
func (c *Conn) stall(wait func() error) error {
	set := func(blocked bool) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.blocked = blocked
	}
	set(true)
	defer set(false)
	c.onStall()
	return wait()
}

// takeFD hands over the descriptor that came with the last message.
func (c *Conn) takeFD() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	fd := c.passedFD
	c.passedFD = sock.NoFD
	return fd
}

// release frees all but the Channel.
func (c *Conn) release() {
	if sock.CloseFD(c.takeFD()); c.reserved {
		c.reserved = false
		budget.Descriptors.Add(-1)
	}
}

// Close sends a decline if there is a reason, and hangs up.
func (c *Conn) Close(why error) {
	if why != nil {
		_ = c.SendReason(wire.KindDecline, why)
	}
	c.Channel.Close()
	c.release()
}

func encodeReason(why error) wire.Reason {
	kind, detail := reason.Explain(why)
	return wire.Reason{Kind: byte(kind), Detail: detail}
}

// PeerReason returns the reason in a refusal or a decline.
func PeerReason(f wire.Frame, k wire.Kind) (why, err error) {
	m, err := wire.ParseReason(f, k)
	if err != nil {
		return nil, err
	}
	return reason.Kind(m.Kind).AtPeer(m.Detail), nil
}

// ErrStalled is the reason for a handshake that timed out.
var ErrStalled = reason.ErrNoAnswer.With("the handshake stalled")

// ReasonFor returns the reason for an error of a Conn, or a malformed message.
func ReasonFor(err error) error {
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded), errors.Is(err, context.DeadlineExceeded):
		return ErrStalled
	case errors.Is(err, io.EOF):
		return reason.ErrHandshake.With("the peer hung up")
	}
	return reason.ErrHandshake.IfUnexplained(err)
}
