package listener

import (
	"errors"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/l5net/l5/internal/setup"
	"github.com/l5net/l5/internal/stream"
)

// A caller that has the listening socket may poll it, to learn when to call
// Accept. But a connection that has moved to our queue no longer makes it
// readable, and only a connection can. So the listener then dials itself.
// Accept never returns that placeholder.

const (
	// placeholderDelay spares a loop that is about to call Accept anyway.
	placeholderDelay = time.Millisecond

	// placeholderTimeout matters only if a firewall drops the dial.
	placeholderTimeout = 10 * time.Millisecond
)

// File is as on a *net.TCPListener, if the wrapped listener has it.
func (l *listener) File() (*os.File, error) {
	if f, ok := l.inner.(interface{ File() (*os.File, error) }); ok {
		l.mark(&l.filed)
		return f.File()
	}
	return nil, l.opError("file", errors.ErrUnsupported)
}

// SyscallConn is as on a *net.TCPListener, if the wrapped listener has it.
func (l *listener) SyscallConn() (syscall.RawConn, error) {
	c, ok := l.inner.(syscall.Conn)
	if !ok {
		return nil, l.opError("raw-control", errors.ErrUnsupported)
	}
	raw, err := c.SyscallConn()
	if err != nil {
		return nil, err
	}
	return rawListener{raw, c, l}, nil
}

type rawListener struct {
	syscall.RawConn
	inner syscall.Conn
	l     *listener
}

func (r rawListener) Control(f func(fd uintptr)) error {
	r.l.mark(&r.l.polled)
	if r.l.door != nil {
		// Unless f sets the option, it may be a poller's, whose Accept must not
		// wait for a silent client. So this also ends the deferral.
		defer r.l.door.TakeOverDeferral(r.inner)
	}
	return r.RawConn.Control(f)
}

func (l *listener) mark(flag *bool) {
	l.run(func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		*flag = true
		l.steer()
	})
}

// stranded reports whether Accept has a connection, and a poller may not know.
func (l *listener) stranded() bool {
	return l.polled && !l.filed && l.tcp != nil && l.door != nil && l.phase == open &&
		l.waiting == 0 && l.placeholder == nil && l.queue.next() >= 0
}

// steerPlaceholder is the part of steer that serves pollers.
func (l *listener) steerPlaceholder() {
	if l.placing || !l.stranded() {
		return
	}
	l.placing = true
	time.AfterFunc(placeholderDelay, func() {
		l.mu.Lock() // held through the dial, so that a fetch knows the placeholder
		defer l.mu.Unlock()
		// A sibling could get the placeholder, and would take it for a client.
		if l.placing = false; l.stranded() && !readable(l.tcp) && !l.door.HasSiblings() {
			l.placeholder, _ = net.DialTimeout("tcp", l.tcp.Addr().String(), placeholderTimeout)
		}
	})
}

// retractPlaceholder runs as Accept returns a connection. If that was the last,
// the socket must not stay readable, or the next Accept would block a poller.
func (l *listener) retractPlaceholder() {
	switch {
	case l.placeholder == nil || l.fetch.running || l.queue.next() >= 0:
	case readable(l.tcp):
		l.fetchInAccept()
	default: // another process has taken it
		l.dropPlaceholder()
	}
}

// discardPlaceholder closes c if it is the placeholder, and reports that.
func (l *listener) discardPlaceholder(c net.Conn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.placeholder == nil || setup.AddrPort(c.RemoteAddr()) != setup.AddrPort(l.placeholder.LocalAddr()) {
		return false
	}
	l.dropPlaceholder()
	_ = c.Close()
	return true
}

func (l *listener) dropPlaceholder() {
	if l.placeholder != nil {
		stream.Reset(l.placeholder)
		l.placeholder = nil
	}
}
