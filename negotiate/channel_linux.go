package negotiate

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/l5net/l5/internal/handshake"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/spin"
	"github.com/l5net/l5/internal/sys/sock"
	"github.com/l5net/l5/internal/wire"
)

// A channel reads and writes handshake messages. It never reads past
// a message's end: what follows the last one belongs to the link.
type channel struct {
	side    handshake.Channel
	onStall func() // called before each sleep; may be nil
	eager   bool   // the peer is on this host, and may answer sooner than we could wake

	mu      sync.Mutex
	partial []byte // the start of the next message
	passed  int    // the descriptor that came with the last message
	starved bool   // the last read found nothing
	aside   bool   // its owner waits for the peer by other means
}

func newChannel(side handshake.Channel) *channel { return &channel{side: side, passed: sock.NoFD} }

func (c *channel) send(f wire.Frame) error { return c.side.Send(f.Append(nil), sock.NoFD) }

var errInDoubt = errors.New("a message may or may not have arrived")

// deliver is send for a message that counts only once it has arrived. Unless an
// error wraps errInDoubt, the peer will never see f.
func (c *channel) deliver(ctx context.Context, f wire.Frame) error {
	err := c.send(f)
	if remote, ok := c.side.(handshake.Remote); ok && err == nil {
		if err = remote.Flush(ctx); err != nil {
			err = fmt.Errorf("%w: %w", errInDoubt, err)
		}
	}
	return err
}

// excuse sends a refusal or a decline.
func (c *channel) excuse(k wire.Kind, reason error) error { return c.send(excuseFor(reason).Frame(k)) }

func excuseFor(why error) wire.Reason {
	kind, detail := reason.Explain(why)
	return wire.Reason{Kind: byte(kind), Detail: detail}
}

// poll returns the next message if all of it has arrived.
func (c *channel) poll() (f wire.Frame, ok bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.starved = false
	for {
		f, missing, err := wire.Parse(c.partial)
		if missing == 0 {
			c.partial = nil
			return f, err == nil, err
		}
		more := make([]byte, missing)
		n, passed, err := c.side.TryReceive(more)
		if passed != sock.NoFD {
			sock.CloseFD(c.passed)
			c.passed = passed
		}
		if errors.Is(err, io.EOF) && len(c.partial) > 0 {
			err = io.ErrUnexpectedEOF
		}
		if n == 0 {
			c.starved = err == nil
			return f, false, err
		}
		c.partial = append(c.partial, more[:n]...)
	}
}

// receive waits for the next message. Whoever cancels ctx also expires the
// socket's deadline.
func (c *channel) receive(ctx context.Context, deadline time.Time) (f wire.Frame, err error) {
	_ = c.side.SetReadDeadline(deadline)
	if err := ctx.Err(); err != nil {
		return f, err
	}
	if c.eager {
		spin.Briefly(c.side.Readable)
	}
	ok := false
	waitErr := c.side.Await(func() bool {
		if f, ok, err = c.poll(); !ok && err == nil && c.onStall != nil {
			c.onStall()
		}
		return ok || err != nil
	})
	if waitErr != nil {
		// The peer may have been on time while this process was stopped.
		if f, ok, err = c.poll(); !ok && err == nil {
			err = waitErr
		}
	}
	return f, err
}

// obey makes the end of ctx interrupt receive. Once release has returned, ctx
// cannot touch the socket, which a link may then take over.
func (c *channel) obey(ctx context.Context) (release func()) {
	done := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(done)
		_ = c.side.SetReadDeadline(time.Unix(1, 0))
	})
	return func() {
		if !stop() {
			<-done
		}
	}
}

// stalled reports whether receive waits, and the peer has sent nothing since.
func (c *channel) stalled() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.aside || c.starved && !c.side.Readable()
}

// stall runs wait, during which the channel counts as stalled.
func (c *channel) stall(wait func()) {
	set := func(aside bool) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.aside = aside
	}
	set(true)
	defer set(false)
	c.onStall()
	wait()
}

// takePassed hands over the descriptor that came with the last message.
func (c *channel) takePassed() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	fd := c.passed
	c.passed = sock.NoFD
	return fd
}

// handOver readies the socket for the link that keeps it.
func (c *channel) handOver() {
	sock.CloseFD(c.takePassed())
	_ = c.side.SetReadDeadline(time.Time{})
}

func (c *channel) close() {
	sock.CloseFD(c.takePassed())
	c.side.Close()
}

func newSecret() (s wire.Secret) {
	_, _ = rand.Read(s[:]) // it cannot fail
	return s
}

// peerReason returns the reason in a refusal or a decline.
func peerReason(f wire.Frame, k wire.Kind) (why, err error) {
	excuse, err := wire.ParseReason(f, k)
	if err != nil {
		return nil, err
	}
	return reason.Kind(excuse.Kind).AtPeer(excuse.Detail), nil
}

var errStalled = reason.ErrNoAnswer.With("the handshake stalled")

// failure gives a reason to an error in the exchange.
func failure(err error) error {
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded), errors.Is(err, context.DeadlineExceeded):
		return errStalled
	case errors.Is(err, io.EOF):
		return reason.ErrHandshake.With("the peer hung up")
	}
	return reason.ErrHandshake.IfUnexplained(err)
}
