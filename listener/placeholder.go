package listener

import (
	"net"
	"net/netip"
	"time"
)

// A caller that has the listening socket may poll it, to learn when to call
// Accept. But a connection that has moved to our queue no longer makes it
// readable, and only a connection can. So the listener then dials itself.
// Accept never returns that placeholder. While it waits, each arrival is an event.
type placeholder interface {
	Addresses() (source, target netip.AddrPort)
	Ended() bool
	Close()
}

const (
	// placeholderDelay spares a loop that is about to call Accept anyway.
	placeholderDelay = time.Millisecond

	// retractTimeout matters only if another process takes the placeholder first.
	retractTimeout = 100 * time.Millisecond
)

// hiddenFromPoller reports whether Accept has a connection, and a poller may not know.
func (l *listener) hiddenFromPoller() bool {
	return l.polled && l.tcp != nil && l.door != nil && l.phase == open &&
		l.waiting == 0 && l.queue.next() >= 0 && !l.shared()
}

// othersQueued reports whether the kernel has a connection besides the placeholder.
func (l *listener) othersQueued() bool {
	count := queued(l.tcp)
	return count > 1 || count == 1 && (l.placeholder == nil || !isQueued(l.placeholder))
}

func (l *listener) planPlaceholder() {
	if l.placeholder != nil && l.placeholder.Ended() { // refused, or another process took it
		l.dropPlaceholder()
	}
	if l.placeholder != nil || l.placing || queued(l.tcp) > 0 {
		return
	}
	l.placing = true
	time.AfterFunc(placeholderDelay, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.placing = false
		switch {
		case l.fetch.running || !l.hiddenFromPoller():
		case queued(l.tcp) > 0:
			l.advance()
		default:
			l.placeholder = dialSelf(l.tcp, l.notify)
		}
	})
}

// retractPlaceholder takes it back once Accept has returned the last connection,
// or a poller's next Accept would block. So it does before File gives the socket
// to someone who would take it for a client.
func (l *listener) retractPlaceholder() {
	stale := func() bool {
		return l.placeholder != nil && (l.filed || l.queue.next() < 0) &&
			l.phase == open && !l.fetch.finishing && queued(l.tcp) > 0
	}
	for l.fetch.running && stale() {
		l.changed.Wait()
	}
	if !l.fetch.running && stale() {
		l.fetch = fetchState{running: true, interrupted: true} // which is what a deadline means
		_ = l.tcp.SetDeadline(time.Now().Add(retractTimeout))
		l.fetchOne()
	}
}

// discardPlaceholder closes c if it is the placeholder, and reports that.
func (l *listener) discardPlaceholder(c net.Conn, from netip.AddrPort) bool {
	if l.placeholder == nil {
		return false
	}
	if source, _ := l.placeholder.Addresses(); source != from {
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
