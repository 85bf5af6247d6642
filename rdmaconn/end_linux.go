package rdmaconn

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"
	"time"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/rdma"
	"github.com/l5net/l5/internal/sys/mono"
	"github.com/l5net/l5/internal/wire"
)

const (
	// verdictTimeout is how long a link that is down waits for the TCP socket
	// to say whether the peer's process has ended.
	verdictTimeout = time.Second

	// closeTimeout bounds Close's wait for the peer's device. The queue pair's
	// own retries end sooner; iWARP has none.
	closeTimeout = 5 * time.Second
)

// ending is what is known of the end of a conn.
//
// A stream ends cleanly in band, with its length. A process that exits or is
// killed sends no such mark, but the stream is known to be whole if its last
// message says so and the TCP socket closes with a FIN. Any other end is a loss.
type ending struct {
	finished bool // no data follows
	closed   bool // the peer reads no more
	aborted  bool
	said     bool // closed is the peer's own word, so no message of its is half sent

	down  error // why the queue pair is of no more use
	lost  error // the verdict when that was not a clean end
	fault error // the peer broke the protocol

	spent bool // the one write that succeeds after a clean end is over

	tcp     net.Conn // the bootstrap connection, from the commit on
	doubted bool     // closing it would reset it
	verdict *mono.Timer
}

func (e *ending) peerGone() bool { return e.closed || e.lost != nil }

// note takes in a finish or a close.
func (e *ending) note(p wire.Packet) {
	e.closed = p.Kind == wire.PacketClose
	e.said = e.closed
	e.aborted = e.closed && p.Flags&wire.FlagAbort != 0
	e.finished = e.finished || !e.aborted
}

func (e *ending) readError() error {
	switch {
	case e.fault != nil:
		return e.fault
	case e.finished:
		return io.EOF
	case e.aborted:
		return link.ErrReset
	}
	return e.lost
}

// writeAfterEnd follows TCP: a write that was on its way when the peer closed
// has succeeded, and so does the first after a clean end.
func (c *conn) writeAfterEnd(p []byte) (int, error) {
	e, t := &c.end, &c.tx
	confirming := t.confirming
	t.confirming = false
	switch {
	case confirming && (t.confirmed() || e.closed):
		return 0, nil
	case e.fault != nil:
		return 0, e.fault
	case e.lost != nil:
		return 0, e.lost
	case e.aborted && !e.finished:
		return 0, link.ErrReset
	case e.aborted || e.spent || t.partial:
		return 0, syscall.EPIPE
	}
	e.spent = len(p) > 0
	return min(len(p), backlogLimit), nil
}

func statusError(s rdma.Status) error { return errors.New(s.String()) }

// fall notes that the queue pair is of no more use.
func (c *conn) fall(cause error) {
	if c.end.down != nil {
		return
	}
	c.end.down = cause
	if c.queue != nil {
		c.id.Disconnect()
	}
	c.awaitVerdict()
}

// fallBlind is fall for a failure of the completion queue.
func (c *conn) fallBlind(cause error) {
	c.rx.blind = true
	c.fall(cause)
}

// awaitVerdict gives the TCP socket a moment to explain a link that is down.
func (c *conn) awaitVerdict() {
	e := &c.end
	if e.down == nil || e.tcp == nil || e.peerGone() {
		return
	}
	c.doubt()
	e.verdict = mono.AfterFunc(verdictTimeout, func() { c.hungUp(false) })
}

// hungUp gives the verdict on a link that has not ended in band. clean says
// that the TCP socket got a FIN. A Close that fails in band sends a reset, so
// the process has ended.
func (c *conn) hungUp(clean bool) {
	c.catchUp(fully)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.work(false) // all that the peer saw acknowledged has completed here
	e := &c.end
	if c.queue == nil || e.peerGone() {
		return
	}
	if clean && (c.rx.whole && !c.rx.blind || e.finished) {
		e.finished, e.closed = true, true
	} else {
		cause := e.down
		if cause == nil || clean {
			cause = errors.New("the peer went away in mid-stream")
		}
		e.lost = fmt.Errorf("%w: %w", link.ErrLost, cause)
	}
	c.fall(errors.New("the peer hung up"))
	c.announce()
}

func (c *conn) corrupt(what string) {
	if c.end.fault == nil {
		c.end.fault = fmt.Errorf("%w: %s", link.ErrCorrupt, what)
	}
	c.fall(c.end.fault)
	c.announce()
}

type lingerer interface{ SetLinger(sec int) error }

// doubt makes this process's end show as a reset of the TCP socket, so that the
// peer cannot take it for a whole stream.
func (c *conn) doubt() {
	if l, ok := c.end.tcp.(lingerer); ok && !c.end.doubted {
		c.end.doubted = true
		_ = l.SetLinger(0)
	}
}

// reassure undoes doubt, once no Write is under way and the peer's device has
// every byte.
func (c *conn) reassure() {
	e, t := &c.end, &c.tx
	if !e.doubted || e.down != nil || t.partial || t.pushed != nil || !t.confirmed() {
		return
	}
	if l, ok := e.tcp.(lingerer); ok {
		e.doubted = false
		_ = l.SetLinger(-1)
	}
}

func (c *conn) Abandon() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tx.confirming, c.tx.partial = false, false
	if !c.tx.confirmed() {
		c.doubt()
	}
	c.reassure()
}

func (c *conn) CloseWrite() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tx.finish = max(c.tx.finish, due)
	c.flush()
}

func (c *conn) Close(abort bool) { mono.Outside(func() { c.close(abort) }) }

func (c *conn) close(abort bool) {
	c.catchUp(fully)
	c.mu.Lock()
	if c.stage == rdma.Established && c.queue != nil {
		c.work(false)
		t := &c.tx
		t.close, t.abort = due, abort || c.rx.waiting()
		if t.abort && t.pushed != nil { // a reset drops what TCP has yet to send
			t.pushed, t.finish = nil, notDue
		}
		c.maintain()
		ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
		// After an error the peer sees a reset, which is the truth.
		err := c.await(ctx, func() bool { return t.close == sent && t.acked == t.queued || c.end.peerGone() })
		cancel()
		// A stopped peer whose shared receives are used up cannot take the
		// close. A FIN then tells it that nothing is missing, as after an exit.
		stuck := errors.Is(err, context.DeadlineExceeded) && t.confirmed() && t.pushed == nil && !t.abort
		if (err == nil && c.dialer || stuck) && !c.end.peerGone() {
			c.leaveCommit()
		}
	}
	c.mu.Unlock()
	c.destroy()
}

// leaveCommit closes the dialer's TCP socket with a FIN, once the stream has
// ended in band. A reset would drop a commit that TCP has yet to send again, and
// the listener would then discard the whole stream. The listener's own reset
// still spares the port its TIME_WAIT.
func (c *conn) leaveCommit() {
	if l, ok := c.end.tcp.(lingerer); ok {
		_ = l.SetLinger(-1)
		_ = c.end.tcp.Close()
	}
}

// destroy frees everything at once. It may be called again.
func (c *conn) destroy() {
	c.freeing.Lock()
	defer c.freeing.Unlock()
	c.mu.Lock()
	id := c.id
	c.end.tcp = nil
	c.fall(net.ErrClosed)
	free := c.takeQueue()
	c.id, c.rx.count = nil, 0
	c.rx.backlog.discard()
	for _, timer := range [...]*mono.Timer{c.tender, c.end.verdict} {
		if timer != nil {
			timer.Stop()
		}
	}
	c.announce()
	c.mu.Unlock()
	if id == nil {
		return
	}
	free()
	id.Destroy()
	c.stack.leave(c.tag)
}
