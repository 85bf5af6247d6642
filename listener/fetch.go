package listener

import (
	"errors"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/l5net/l5/internal/handshake"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/stream"
	"github.com/l5net/l5/internal/wire"
)

// stopTimeout matters only if a socket has turned blocking under a fetch, which may
// then stay in the kernel until a connection comes.
const stopTimeout = time.Second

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
	stopBy      time.Time // when awaitFetch gives up on it
	finishing   bool      // it is done with the socket, and may be in a callback
	watch       watch     // nil unless the socket is in blocking mode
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

func (l *listener) fetchInAccept() {
	l.fetch = fetchState{running: true, inAccept: true}
	defer l.changed.Broadcast()
	l.fetchOne()
}

func (l *listener) fetchInBackground() {
	l.fetch = fetchState{running: true}
	go func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		defer l.advance()
		l.fetchOne()
	}()
}

func (l *listener) interruptFetch() {
	l.fetch.interrupted = true
	if l.fetch.watch == nil { // a watched one ends at once, or is blocked in the kernel
		l.fetch.stopBy = time.Now().Add(stopTimeout)
	}
	l.fetch.closeWatch()
	_ = l.tcp.SetDeadline(time.Unix(1, 0))
}

// awaitFetch waits for an interrupted fetch to leave a shared socket. Until its
// goroutine has run, it can still take a connection that is due to another process.
func (l *listener) awaitFetch() {
	stopping := func() bool {
		return l.fetch.interrupted && !l.fetch.finishing && l.waiting == 0 && time.Until(l.fetch.stopBy) > 0
	}
	if stopping() && l.shared() {
		defer time.AfterFunc(time.Until(l.fetch.stopBy), l.notify).Stop()
		for stopping() {
			l.changed.Wait()
		}
	}
}

// fetchOne runs the fetch that l.fetch describes. It releases l.mu meanwhile.
func (l *listener) fetchOne() {
	defer func() { // a callback may panic, or end the goroutine
		if l.fetch.closeWatch(); l.fetch.interrupted {
			_ = l.tcp.SetDeadline(time.Time{})
		}
		l.fetch = fetchState{}
	}()
	busy := l.setUps > 0
	c, addresses, err := l.acceptInner()
	if err != nil {
		err = l.declineKnocksFor(err)
	} else if c != nil && !l.discardPlaceholder(c, addresses.Source) {
		l.admit(c, addresses)
	}
	switch {
	case busy && outOfDescriptors(err):
		// A set-up has a connection for Accept, and descriptors to give back.
		l.starved = l.setUps > 0
	case err != nil && l.waiting > 0:
		l.failure = err
	default: // an error with nobody to tell will come again
		l.failing = err != nil
	}
}

// acceptInner releases l.mu meanwhile. It may return neither a connection nor an error.
func (l *listener) acceptInner() (c net.Conn, addresses wire.Knock, err error) {
	if l.tcp != nil && l.phase != open { // on a blocking socket, Close would wait for this accept
		return nil, addresses, nil
	}
	if l.tcp != nil && (l.foreign || l.filed || l.polled) && !l.fetch.interrupted {
		l.fetch.watch = watchIfBlocking(l.tcp)
	}
	watch := l.fetch.watch
	l.mu.Unlock()
	defer l.mu.Lock()
	if watch == nil || watch.Wait() {
		if c, err = l.inner.Accept(); err == nil {
			addresses = wire.Knock{Source: wire.AddrPort(c.RemoteAddr()), Target: wire.AddrPort(c.LocalAddr())}
		}
	}
	return c, addresses, err
}

// admit queues a connection that a fetch has brought, or starts its set-up. It
// releases l.mu for the application's callbacks.
func (l *listener) admit(c net.Conn, addresses wire.Knock) {
	r, aside := handshake.Result{Conn: c, Reason: l.noDoor}, l.aside.Load()
	if l.door != nil && !aside {
		var inSetUp bool
		if r, inSetUp = l.match(c, addresses); inSetUp {
			return
		}
	}
	l.fetch.finishing = true
	l.changed.Broadcast()
	if !aside {
		l.unlocked(func() { c, _ = l.plan.Finish("accept", r) })
	}
	switch {
	case c == nil:
	case l.phase == closed:
		l.unlocked(func() { stream.Reset(c) })
	default:
		l.queue = append(l.queue, &entry{conn: c})
	}
}

// declineKnocksFor tells pending knocks about a failed accept. It returns nil if the
// failure was our own doing, or may be cured: a knock can hold the last descriptor.
func (l *listener) declineKnocksFor(err error) error {
	switch timedOut := errors.Is(err, os.ErrDeadlineExceeded); {
	case timedOut && l.fetch.interrupted:
		return nil
	case l.door == nil:
	case errors.Is(err, net.ErrClosed): // perhaps behind our back
		l.unlocked(l.door.Close)
	case timedOut: // a deadline set on the wrapped listener
		l.door.DeclineAll(reason.ErrNoAnswer.Because(err))
	case l.door.DeclineAll(reason.ErrSystem.Because(err)) && outOfDescriptors(err):
		return nil
	}
	return err
}

func outOfDescriptors(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}
