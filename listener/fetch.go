package listener

import (
	"errors"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/setup"
	"github.com/l5net/l5/internal/stream"
)

// backlog bounds the connections taken from the kernel ahead of Accept.
const backlog = 1024

var errBacklog = reason.ErrLimit.With("too many connections wait for Accept")

// A fetch takes one connection from the wrapped listener. One runs at a time,
// which keeps the kernel's order.
//
// Fetches run only for a waiting Accept or a pending knock. A loop that always
// fetched would take connections meant for another process that shares the
// socket, and would defeat a wrapped listener's own limit.
type fetchState struct {
	running     bool
	inAccept    bool // an Accept's own goroutine runs it
	interrupted bool
	settling    bool  // it is done with the socket, and may be in a callback
	watch       watch // nil unless the socket is in blocking mode
}

// A watch waits for a connection where an accept could not be interrupted.
// Passing a socket to a child process puts it in blocking mode for everyone.
type watch interface {
	Wait() (came bool)
	Close()
}

func (f *fetchState) closeWatch() {
	if f.watch != nil {
		f.watch.Close()
	}
}

// steer starts or stops a fetch as the state now requires, and wakes Accept.
// The caller holds l.mu.
func (l *listener) steer() {
	l.changed.Broadcast()
	if l.phase == draining && l.drained() {
		l.phase = closed
		l.stopTimer()
	}
	if l.phase != open || l.door == nil && !l.expired() {
		return
	}
	stranded := l.stranded() // asked first, since it may take in a knock
	knocked := l.door != nil && l.door.Pending()
	if knocked && len(l.queue) >= backlog {
		l.door.TurnAway(errBacklog)
		knocked = false
	}
	knocked = knocked && l.waiting == 0 && !l.shared()
	if stranded {
		l.planPlaceholder()
		knocked = knocked && l.othersQueued() // a fetch that waited would take the placeholder
	}
	switch {
	case l.tcp == nil: // a fetch from another kind of listener cannot be stopped
	case !l.fetch.running:
		if knocked && !l.starved && !l.failing {
			l.fetchAside()
		}
	case l.fetch.interrupted:
	case l.fetch.inAccept && l.expired(), l.waiting == 0 && !knocked:
		l.fetch.interrupted = true
		l.fetch.closeWatch()
		_ = l.tcp.SetDeadline(time.Unix(1, 0))
	}
}

// shared reports whether others may be accepting from the socket. Accept might
// never be called, so nothing is then taken ahead of a call.
// Nor is it for a poller that no placeholder could tell.
func (l *listener) shared() bool {
	return l.filed || l.foreign && l.door.MayShareSocket() || l.polled && l.door.HasSiblings()
}

func (l *listener) fetchInAccept() {
	l.fetch = fetchState{running: true, inAccept: true}
	l.fetchOne()
	l.changed.Broadcast()
}

func (l *listener) fetchAside() {
	l.fetch = fetchState{running: true}
	go func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.fetchOne()
		l.steer()
	}()
}

// fetchOne runs the fetch that l.fetch describes. It releases l.mu meanwhile.
func (l *listener) fetchOne() {
	hosted := l.hosting > 0
	// Close would wait for an accept that began now, on a blocking socket.
	late := l.tcp != nil && l.phase != open
	if l.tcp != nil && (l.foreign || l.filed || l.polled) && !late && !l.fetch.interrupted {
		l.fetch.watch = watchIfBlocking(l.tcp)
	}
	watch := l.fetch.watch
	l.mu.Unlock()
	var e *entry
	var err error
	if !late && (watch == nil || watch.Wait()) {
		e, err = l.arrive()
	}
	l.mu.Lock()

	l.fetch.closeWatch()
	if l.fetch.interrupted {
		_ = l.tcp.SetDeadline(time.Time{})
		if errors.Is(err, os.ErrDeadlineExceeded) {
			err = nil
		}
	}
	l.fetch = fetchState{}
	switch {
	case hosted && outOfDescriptors(err):
		// A handshake has a connection for Accept, and descriptors to give back.
		l.starved = l.hosting > 0
	case err != nil && l.waiting > 0:
		l.failure = err
	case e == nil: // an error with nobody to tell will come again
		l.failing = err != nil
	case e.visit != nil:
		l.hosting++
		if l.phase != open {
			e.visit.Discourage()
		}
		if l.phase == closed {
			e.visit.Cancel()
			go l.host(e, func() {}) // Close may be waiting for visits already
			break
		}
		l.queue = append(l.queue, e)
		l.visits.Add(1)
		go l.host(e, l.visits.Done)
	case l.phase == closed:
		stream.Reset(e.conn)
	default:
		l.queue = append(l.queue, e)
	}
}

// arrive returns the next connection's entry, or nil if it was dropped.
func (l *listener) arrive() (*entry, error) {
	c, err := l.inner.Accept()
	if err != nil {
		return nil, l.excuse(err)
	}
	if l.discardPlaceholder(c) {
		return nil, nil
	}
	reason := l.noDoor
	if l.door != nil {
		var visit setup.Visit
		if visit, reason = l.door.Match(c); visit != nil {
			return &entry{visit: visit}, nil
		}
	}
	l.mu.Lock()
	l.fetch.settling = true
	l.changed.Broadcast()
	l.mu.Unlock()
	if c, _ = l.plan.Settle("accept", setup.Outcome{Conn: c, Reason: reason}); c == nil {
		return nil, nil
	}
	return &entry{conn: c}, nil
}

// excuse tells pending knocks about a failed accept. It returns nil if that
// may have cured it: a knock can hold the last free descriptor.
func (l *listener) excuse(err error) error {
	switch {
	case l.door == nil:
	case errors.Is(err, net.ErrClosed): // perhaps behind our back
		l.door.Close()
	case errors.Is(err, os.ErrDeadlineExceeded):
		l.mu.Lock()
		ours := l.fetch.interrupted
		l.mu.Unlock()
		if !ours { // a deadline set on the wrapped listener
			l.door.TurnAway(reason.ErrNoAnswer.Because(err))
		}
	case l.door.TurnAway(reason.ErrSystem.Because(err)) && outOfDescriptors(err):
		return nil
	}
	return err
}

func outOfDescriptors(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}

// host runs e's handshake, and calls done before the application's callbacks.
func (l *listener) host(e *entry, done func()) {
	outcome := e.visit.Upgrade()
	done()
	c, _ := l.plan.Settle("accept", outcome)
	l.mu.Lock()
	l.hosting--
	l.starved = false
	queued := l.queue.finish(e, c)
	l.steer()
	l.mu.Unlock()
	if !queued && c != nil {
		stream.Reset(c)
	}
}
