package rdmaconn

import (
	"context"
	"errors"
	"net"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/sys/mono"
)

// closeTimeout bounds a call's wait for the peer's device. A dead path ends it sooner,
// but not on iWARP. Nor does a stopped peer whose shared receives are used up.
var closeTimeout = 5 * time.Second

// orphanTimeout is how long accepted bytes are still sent after that, as TCP's are.
const orphanTimeout = 2 * time.Minute

func (s *stream) awaitFor(timeout time.Duration, cond func() bool) error {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return s.await(ctx, func() bool { return cond() || s.end.peerGone() })
}

// CloseWrite confirms what pipelined writes have only queued. It cannot wait for what Push
// has left over, since that takes the peer's application.
func (s *stream) CloseWrite() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := &s.tx
	t.finish, s.end.busy = max(t.finish, due), false
	if s.flush(); s.options.Pipeline && !t.confirmed() {
		var err error
		mono.Outside(func() { err = s.awaitFor(closeTimeout, t.confirmed) })
		switch {
		case t.confirmed() || s.end.closed: // as in writeAfterEnd
		case errors.Is(err, context.DeadlineExceeded):
			return syscall.ETIMEDOUT
		default:
			return syscall.ECONNRESET
		}
	}
	s.cancelResetOnExit()
	return nil
}

func (s *stream) Close(abort bool) { mono.Outside(func() { s.close(abort) }) }

func (s *stream) close(abort bool) {
	s.mu.Lock()
	s.tally.unlist()
	s.poll(pollAll)
	if s.established && s.queue != nil {
		t := &s.tx
		t.close, t.abort = due, abort || s.rx.waiting()
		if t.abort && t.pushed != nil { // a reset drops what TCP has yet to send
			t.pushed, t.finish = nil, notDue
		}
		s.queueDue()
		// After an error the peer sees a reset, which is the truth.
		err := s.awaitFor(closeTimeout, t.closed)
		stuck := errors.Is(err, context.DeadlineExceeded) && !t.abort
		switch {
		case s.end.peerGone():
		case stuck && !t.delivered():
			if s.orphan() {
				s.mu.Unlock()
				return
			}
		case stuck || err == nil && s.dialer:
			// If only the close is stuck, a FIN says that nothing is missing, as after an exit.
			s.closeWithFIN()
		}
	}
	s.mu.Unlock()
	s.destroy()
}

// closed reports whether the peer's device has the close.
func (t *sender) closed() bool { return t.close == sent && t.acked == t.queued }

// orphan goes on sending in the background, if it can keep the TCP socket open: the reset
// with which the caller closes that would end the stream at the peer.
func (s *stream) orphan() bool {
	socket, ok := s.end.tcp.(syscall.Conn)
	if !ok {
		return false
	}
	kept := -1
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { kept, _ = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) })
	}
	if kept < 0 {
		return false
	}
	go func() {
		s.mu.Lock()
		_ = s.awaitFor(orphanTimeout, s.tx.closed)
		s.mu.Unlock()
		s.destroy()
		_ = unix.Close(kept)
	}()
	return true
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
	for _, timer := range [...]*mono.Timer{s.recheckTimer, s.end.timer, s.end.quietTimer} {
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
