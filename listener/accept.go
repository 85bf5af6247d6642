package listener

import (
	"errors"
	"net"
	"os"
	"time"

	"github.com/l5net/l5/internal/sys/mono"
)

func (l *listener) Accept() (c net.Conn, err error) {
	l.run(func() { c, err = l.accept() })
	return c, err
}

func (l *listener) accept() (net.Conn, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiting++
	l.failing = false
	defer func() {
		l.waiting--
		l.advance()
		l.awaitFetch()
	}()
	for {
		switch {
		case l.phase == closed, l.phase == draining && l.drained():
			return nil, l.opError("accept", net.ErrClosed)
		case l.phase == closing:
			l.changed.Wait()
			continue
		case l.phase == open && l.expired():
			return nil, l.opError("accept", os.ErrDeadlineExceeded)
		}
		if c := l.queue.take(); c != nil {
			l.retractPlaceholder()
			return c, nil
		}
		if err := l.failure; err != nil && l.phase == open {
			l.failure = nil
			return nil, err
		}
		switch {
		case l.fetch.running, l.starved, l.phase != open:
			l.changed.Wait()
		case l.tcp != nil && len(l.queue) == 0:
			// Fetching here spares a plain connection a change of goroutine. But
			// it may block in the kernel, so no handshake must finish meanwhile.
			l.fetchInAccept()
		default:
			l.fetchInBackground()
		}
	}
}

func (l *listener) expired() bool { return !l.deadline.IsZero() && time.Until(l.deadline) <= 0 }

// SetDeadline is as on a *net.TCPListener.
func (l *listener) SetDeadline(t time.Time) (err error) {
	if l.bubbled { // a timer there would never fire, since Accept waits for the network
		if inner, ok := l.inner.(interface{ SetDeadline(time.Time) error }); ok {
			return inner.SetDeadline(t)
		}
		return l.opError("set", errors.ErrUnsupported)
	}
	left := time.Until(t) // by the caller's clock, whichever t has
	mono.Outside(func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.phase != open {
			err = net.ErrClosed // bare, as in package net
			return
		}
		l.stopTimer()
		if l.deadline = t; !t.IsZero() {
			l.deadline = time.Now().Add(left)
			l.timer = time.AfterFunc(left, l.notify)
		}
	})
	return err
}

// unlocked runs f without l.mu, which the caller holds.
func (l *listener) unlocked(f func()) {
	l.mu.Unlock()
	defer l.mu.Lock()
	f()
}

// eventLock is l.mu for the door's goroutines and other events from outside. Its
// Unlock calls advance, so that no change goes unnoticed.
type eventLock struct{ l *listener }

func (e eventLock) Lock() { e.l.mu.Lock() }

func (e eventLock) Unlock() {
	defer e.l.mu.Unlock()
	e.l.failing = false
	e.l.advance()
}

// notify calls advance for a change that lies elsewhere, as in the clock or the kernel.
func (l *listener) notify() {
	eventLock{l}.Lock()
	defer eventLock{l}.Unlock()
}

// advance starts or stops a fetch as the state now requires, and wakes Accept.
// The caller holds l.mu.
func (l *listener) advance() {
	l.changed.Broadcast()
	l.countQueue()
	if l.phase == draining && l.drained() {
		l.phase = closed
		l.stopTimer()
	}
	if l.phase != open || l.door == nil && !l.expired() {
		return
	}
	hidden := l.hiddenFromPoller() // asked first, since it may take in a knock
	knocked := l.door != nil && l.door.Pending()
	if knocked {
		if why := l.whyFull(); why != nil {
			l.door.DeclineAll(why)
			knocked = false
		}
	}
	knocked = knocked && l.waiting == 0 && !l.shared()
	if hidden {
		l.planPlaceholder()
		knocked = knocked && l.othersQueued() // a fetch that waited would take the placeholder
	}
	switch {
	case l.tcp == nil: // a fetch from another kind of listener cannot be stopped
	case !l.fetch.running:
		if knocked && !l.starved && !l.failing {
			l.fetchInBackground()
		}
	case l.fetch.interrupted:
	case l.fetch.inAccept && l.expired(), l.waiting == 0 && !knocked:
		l.interruptFetch()
	}
}

// shared reports whether others may be accepting from the socket. Accept might
// never be called, so nothing is then taken ahead of a call.
// Nor is it for a poller that no placeholder could tell.
func (l *listener) shared() bool {
	return l.filed || (l.foreign && !l.ownPort || l.polled) && l.door.HasSiblings()
}
