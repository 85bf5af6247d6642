package listener

import (
	"net"
	"net/netip"
	"time"

	"github.com/l5net/l5/internal/setup"
)

// A caller that has the listening socket may poll it, to learn when to call
// Accept. But a connection that has moved to our queue no longer makes it
// readable, and only a connection can. So the listener then dials itself.
// Accept never returns that placeholder.
type placeholder interface {
	Source() netip.AddrPort
	Ended() bool
	Close()
}

// placeholderDelay spares a loop that is about to call Accept anyway.
const placeholderDelay = time.Millisecond

// stranded reports whether Accept has a connection, and a poller may not know.
func (l *listener) stranded() bool {
	return l.polled && l.tcp != nil && l.door != nil && l.phase == open &&
		l.waiting == 0 && l.queue.next() >= 0 && !l.shared()
}

// steerPlaceholder is the part of steer that serves pollers. It reports whether a
// fetch that is wanted may run: one that waited would take the placeholder.
func (l *listener) steerPlaceholder(wanted bool) (allowed bool) {
	if !l.stranded() {
		return wanted
	}
	ours := 0
	if l.placeholder != nil {
		ours = 1
	}
	allowed = wanted && queued(l.tcp) > ours
	if !l.tending && (ours == 0 || wanted && !allowed) {
		l.tending = true
		time.AfterFunc(placeholderDelay, l.tendPlaceholder)
	}
	return allowed
}

func (l *listener) tendPlaceholder() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tending = false
	if l.placeholder == nil && l.stranded() && !l.fetch.running && queued(l.tcp) == 0 {
		l.placeholder = dialSelf(l.tcp)
	}
	if l.door.Pending() { // its connection may have come behind the placeholder
		l.steer()
	}
}

// retractPlaceholder runs as Accept returns a connection. If that was the last,
// the socket must not stay readable, or the next Accept would block a poller.
func (l *listener) retractPlaceholder() {
	stale := func() bool {
		return l.placeholder != nil && l.queue.next() < 0 && !l.fetch.settling &&
			l.phase == open && !l.shared() && queued(l.tcp) > 0
	}
	for l.fetch.running && stale() {
		l.changed.Wait()
	}
	if !l.fetch.running && stale() {
		l.fetchInAccept()
	}
	if l.placeholder != nil && l.placeholder.Ended() { // refused, or another process took it
		l.dropPlaceholder()
	}
}

// discardPlaceholder closes c if it is the placeholder, and reports that.
func (l *listener) discardPlaceholder(c net.Conn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.placeholder == nil || setup.AddrPort(c.RemoteAddr()) != l.placeholder.Source() {
		return false
	}
	l.dropPlaceholder()
	_ = c.Close()
	return true
}

func (l *listener) dropPlaceholder() {
	if l.placeholder != nil {
		l.placeholder.Close()
		l.placeholder = nil
	}
}
