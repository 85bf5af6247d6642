package listener

import (
	"net"
	"runtime"
	"syscall"
)

// A handle is what Listen returns. The door's goroutine keeps the listener
// alive, but not the handle, so the garbage collector closes a dropped one, as
// it does a *net.TCPListener.
type handle struct {
	*listener
	cleanup runtime.Cleanup
}

func newHandle(l *listener) *handle {
	h := &handle{listener: l}
	h.cleanup = runtime.AddCleanup(h, func(l *listener) { go l.Close() }, l)
	return h
}

func (h *handle) Accept() (net.Conn, error) {
	defer runtime.KeepAlive(h)
	return h.listener.Accept()
}

func (h *handle) Close() error {
	h.cleanup.Stop()
	defer runtime.KeepAlive(h)
	return h.listener.Close()
}

func (h *handle) SyscallConn() (syscall.RawConn, error) {
	raw, err := h.listener.SyscallConn()
	if err != nil {
		return nil, err
	}
	return rawHandle{raw, h}, nil
}

// A rawHandle keeps its listener open, for a caller that keeps nothing else.
type rawHandle struct {
	syscall.RawConn
	h *handle
}

func (r rawHandle) Control(f func(fd uintptr)) error {
	defer runtime.KeepAlive(r.h)
	return r.RawConn.Control(f)
}
