package rdmaconn

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"
	"time"

	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/sys/mono"
	"github.com/l5net/l5/internal/wire"
)

const (
	// hangUpTimeout is how long a link that is down waits for the TCP socket
	// to say whether the peer's process has ended.
	hangUpTimeout = time.Second

	// closeTimeout bounds Close's wait for the peer's device. The queue pair's
	// own retries end sooner; iWARP has none.
	closeTimeout = 5 * time.Second
)

// ending is what is known of the end of a stream.
//
// A stream ends cleanly in band, with its length. A process that exits or is
// killed sends no such mark, but the stream is known to be whole if its last
// message says so and the TCP socket closes with a FIN. Any other end is a loss.
type ending struct {
	finished     bool // no data follows
	closed       bool // the peer reads no more
	aborted      bool
	closedInBand bool // the peer sent a close, so no message of its is half sent

	down  error // why the queue pair is of no more use
	lost  error // what calls return, once it is known that this was no clean end
	fault error // the peer broke the protocol

	wroteAfterEnd bool // the one write that succeeds after a clean end is over

	tcp          net.Conn    // the bootstrap connection, from the commit on
	resetsOnExit bool        // closing it would reset it
	timer        *mono.Timer // see expectHangUp
}

func (e *ending) peerGone() bool { return e.closed || e.lost != nil }

// over reports whether no more bytes can move either way.
func (e *ending) over() bool { return e.fault != nil || e.peerGone() }

// takeEnd takes in a finish or a close.
func (e *ending) takeEnd(p wire.Packet) {
	e.closed = p.Kind == wire.PacketClose
	e.closedInBand = e.closed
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
func (s *stream) writeAfterEnd(p []byte) (int, error) {
	e, t := &s.end, &s.tx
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
	case e.aborted || e.wroteAfterEnd || t.partial:
		return 0, syscall.EPIPE
	}
	e.wroteAfterEnd = len(p) > 0
	return min(len(p), link.MaxDepth), nil
}

// markDown notes that the queue pair is of no more use.
func (s *stream) markDown(cause error) {
	if s.end.down != nil {
		return
	}
	s.end.down = cause
	if s.queue != nil {
		s.id.Disconnect()
	}
	s.expectHangUp()
}

// markCompletionsLost is markDown for a failure of the completion queue.
func (s *stream) markCompletionsLost(cause error) {
	s.rx.completionsLost = true
	s.markDown(cause)
}

func (s *stream) failed(cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.markDown(cause)
	s.wakeWaiters()
}

// expectHangUp gives the TCP socket a moment to explain a link that is down.
func (s *stream) expectHangUp() {
	e := &s.end
	if e.down == nil || e.tcp == nil || e.peerGone() {
		return
	}
	s.resetOnExit()
	e.timer = mono.AfterFunc(hangUpTimeout, func() { s.hungUp(false) })
}

// hungUp decides between EOF and a loss, for a stream that has not ended in band.
// clean says that the TCP socket got a FIN. That means that the peer's process has
// ended, since a Close that fails in band sends a reset.
func (s *stream) hungUp(clean bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.poll(pollAll) // all that the peer saw acknowledged has completed here
	e := &s.end
	if s.queue == nil || e.peerGone() {
		return
	}
	if clean && (s.rx.whole && !s.rx.completionsLost || e.finished) {
		e.finished, e.closed = true, true
	} else {
		cause := e.down
		if cause == nil || clean {
			cause = errors.New("the peer went away in mid-stream")
		}
		e.lost = fmt.Errorf("%w: %w", link.ErrLost, cause)
	}
	s.markDown(errors.New("the peer hung up"))
	s.wakeWaiters()
}

func (s *stream) corrupt(what string) {
	if s.end.fault == nil {
		s.end.fault = fmt.Errorf("%w: %s", link.ErrCorrupt, what)
	}
	s.markDown(s.end.fault)
	s.wakeWaiters()
}

type lingerer interface{ SetLinger(sec int) error }

// resetOnExit sets SO_LINGER 0, so that the peer sees this process's exit as a
// reset, and cannot take what it has for a whole stream.
func (s *stream) resetOnExit() {
	if l, ok := s.end.tcp.(lingerer); ok && !s.end.resetsOnExit {
		s.end.resetsOnExit = true
		_ = l.SetLinger(0)
	}
}

// cancelResetOnExit undoes resetOnExit, once no Write is under way and the peer's
// device has every byte.
func (s *stream) cancelResetOnExit() {
	e, t := &s.end, &s.tx
	if !e.resetsOnExit || e.down != nil || t.partial || t.pushed != nil || !t.confirmed() {
		return
	}
	if l, ok := e.tcp.(lingerer); ok {
		e.resetsOnExit = false
		_ = l.SetLinger(-1)
	}
}

func (s *stream) Abandon() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tx.confirming, s.tx.partial = false, false
	if !s.tx.confirmed() {
		s.resetOnExit()
	}
	s.cancelResetOnExit()
}

func (s *stream) CloseWrite() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tx.finish = max(s.tx.finish, due)
	s.flush()
}

func (s *stream) Close(abort bool) { mono.Outside(func() { s.close(abort) }) }

func (s *stream) close(abort bool) {
	s.mu.Lock()
	s.poll(pollAll)
	if s.established && s.queue != nil {
		t := &s.tx
		t.close, t.abort = due, abort || s.rx.waiting()
		if t.abort && t.pushed != nil { // a reset drops what TCP has yet to send
			t.pushed, t.finish = nil, notDue
		}
		s.queueDue()
		ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
		// After an error the peer sees a reset, which is the truth.
		err := s.await(ctx, func() bool { return t.close == sent && t.acked == t.queued || s.end.peerGone() })
		cancel()
		// A stopped peer whose shared receives are used up cannot take the
		// close. A FIN then tells it that nothing is missing, as after an exit.
		stuck := errors.Is(err, context.DeadlineExceeded) && t.confirmed() && t.pushed == nil && !t.abort
		if (err == nil && s.dialer || stuck) && !s.end.peerGone() {
			s.closeWithFIN()
		}
	}
	s.mu.Unlock()
	s.destroy()
}

// closeWithFIN closes the TCP socket with a FIN, once the stream has ended in
// band. A dialer's reset would drop a commit that TCP has yet to send again, and
// the listener would then discard the whole stream. The listener's own reset
// still spares the port its TIME_WAIT.
func (s *stream) closeWithFIN() {
	if l, ok := s.end.tcp.(lingerer); ok {
		_ = l.SetLinger(-1)
		_ = s.end.tcp.Close()
	}
}

// destroy frees everything at once. It may be called again.
func (s *stream) destroy() {
	s.freeing.Lock()
	defer s.freeing.Unlock()
	s.mu.Lock()
	id := s.id
	s.end.tcp = nil
	s.markDown(net.ErrClosed)
	s.id, s.rx.count = nil, 0
	budget.Cancel(s)
	s.rx.backlog.discard()
	for _, timer := range [...]*mono.Timer{s.recheckTimer, s.end.timer} {
		if timer != nil {
			timer.Stop()
		}
	}
	s.freeQueue()
	s.mu.Unlock()
	if id != nil {
		s.manager.destroyID(id, s.tag)
	}
}
