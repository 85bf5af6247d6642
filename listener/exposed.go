package listener

import (
	"errors"
	"os"
	"syscall"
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
	if r.l.door != nil && !r.l.aside.Load() {
		// Unless f sets the option, it may be a poller's, whose Accept must not
		// wait for a silent client. So this also ends the deferral.
		defer r.l.deferral.takeOver(r.l.door, r.inner)
	}
	return r.RawConn.Control(f)
}

func (l *listener) mark(flag *bool) {
	l.run(func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		*flag = true
		l.server.Peerings.SetAlone(false) // the caller can start a sibling
		l.retractPlaceholder()
		l.advance()
		l.awaitFetch()
	})
}
