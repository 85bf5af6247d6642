package stream

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/l5net/l5/internal/ledger"
	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/spin"
	"github.com/l5net/l5/internal/sys/racesync"
)

// Conn is an upgraded connection.
//
// It is only a handle. Timers and poll groups refer to the state behind it, so
// that the garbage collector can close a Conn that the application has dropped.
type Conn struct {
	s       *state
	cleanup runtime.Cleanup
	label   fmt.Stringer
}

type state struct {
	// These never change.
	link      link.Link
	profile   link.Profile
	transport link.Transport
	tcp       net.Conn // the bootstrap connection: open, and silent
	network   string

	rd, wr halfConn
	held   []byte // read from the link but not by the application; guarded by rd.mu
	view   int    // how many of those a raw read shows; likewise

	fault     atomic.Pointer[error] // what broke the link; stored before the broken bit
	resetSeen atomic.Bool           // a call has reported ECONNRESET
	abort     atomic.Bool           // SetLinger(0), or the same option from before the upgrade
	closing   atomic.Bool

	exposed  atomic.Pointer[exposure] // nil until Control has handed out tcp's socket
	onBypass func(cause error)        // may be nil

	sleepMu  sync.Mutex // orders the start of a sleep with interrupt
	bufferMu sync.Mutex // keeps the link's SetBuffer apart from Close, and from a look for a bypass

	entry     ledger.Entry
	heldShown ledger.Gauge // len(held); guarded by rd.mu
}

// A halfConn is one direction of a connection.
type halfConn struct {
	// mu is held for a whole call, so writes never interleave, and Close
	// knows when the link is no longer in use.
	mu sync.Mutex

	s        *state
	dir      link.Dir
	stop     atomic.Uint32 // the bits below
	deadline atomic.Int64  // a mono reading, or 0 for none
	spin     spin.Waiter   // guarded by mu
	sleeper

	needsRoom   atomic.Bool  // a raw write waits
	unpublished int          // bytes moved; guarded by mu
	total       ledger.Gauge // likewise
}

// Why a direction's calls stop waiting. Bits are only ever added.
const (
	closed uint32 = 1 << iota
	broken
	shut // CloseRead or CloseWrite
)

// New returns the connection whose bytes go through l. It takes over l and tcp.
// network is the name that errors carry.
func New(l link.Link, t link.Transport, tcp net.Conn, network string) *Conn {
	s := &state{link: l, transport: t, tcp: tcp, network: network, view: firstView}
	s.abort.Store(resetsOnClose(tcp)) // before the link, which may set that itself
	s.profile = l.Attach(s.wake)
	group := spin.PickGroup()
	for dir, h := range [...]*halfConn{link.Read: &s.rd, link.Write: &s.wr} {
		h.s, h.dir = s, link.Dir(dir)
		h.bell = cmp.Or(s.profile.Bells[dir], link.Bell(&h.local))
		h.spin.Init(group, h)
	}
	s.setOpen(true)
	s.list()
	c := &Conn{s: s}
	c.cleanup = runtime.AddCleanup(c, func(s *state) { go s.close() }, s)
	return c
}

// SetSpin calls spin.Waiter.SetBudget for both directions of a new connection.
func SetSpin(c *Conn, budget time.Duration) {
	c.s.rd.spin.SetBudget(budget)
	c.s.wr.spin.SetBudget(budget)
}

// OnBypass has a new connection call report as it closes, if the application
// has used its descriptor for data. The peer then sees a reset.
func OnBypass(c *Conn, report func(cause error)) { c.s.onBypass = report }

// SetLabel has a new connection keep what its maker knows of it.
func SetLabel(c *Conn, label fmt.Stringer) { c.label = label }

// LabelOf returns that label, or nil.
func LabelOf(c *Conn) fmt.Stringer { return c.label }

// TransportOf returns what carries c's bytes.
func TransportOf(c *Conn) link.Transport { return c.s.transport }

// Read implements net.Conn.
func (c *Conn) Read(p []byte) (int, error) {
	s := c.s
	s.rd.mu.Lock()
	n, err := s.read(p)
	s.rd.mu.Unlock()
	racesync.AfterReceive()
	if err != nil && err != io.EOF { //nolint:errorlint // EOF is never wrapped
		err = s.opError("read", err)
	}
	runtime.KeepAlive(c)
	return n, err
}

func (s *state) read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, s.open()
	}
	for {
		if err := s.rd.check(); err != nil {
			return 0, err
		}
		if len(s.held) > 0 {
			n := copy(p, s.held)
			s.release(n)
			return n, nil
		}
		n, err := s.tryRead(p)
		if n > 0 {
			return n, nil
		}
		if err != nil {
			return 0, s.translate(err, "read", io.EOF)
		}
		s.rd.wait()
	}
}

// release drops the first n bytes of s.held, and its memory with the last.
func (s *state) release(n int) {
	if s.held = s.held[n:]; len(s.held) == 0 {
		s.held = nil
	}
	s.heldShown.Set(len(s.held))
}

func (s *state) tryRead(p []byte) (int, error) {
	wasShut := s.rd.stop.Load()&shut != 0
	n, err := s.link.TryRead(p)
	s.rd.count(n)
	switch {
	case err == io.EOF: //nolint:errorlint // it is never wrapped
		err = s.endOfStream(err)
	case n == 0 && err == nil && wasShut:
		err = io.EOF
	}
	return n, err
}

// Write implements net.Conn.
func (c *Conn) Write(p []byte) (int, error) { return c.write(p, false) }

func (c *Conn) write(p []byte, queues bool) (int, error) {
	s := c.s
	racesync.BeforeSend()
	s.wr.mu.Lock()
	n, err := s.write(p, queues)
	s.wr.mu.Unlock()
	if err != nil {
		err = s.opError("write", err)
	}
	runtime.KeepAlive(c)
	return n, err
}

var errPipe = os.NewSyscallError("write", syscall.EPIPE)

// write leaves the wait for the peer's device to a later call if queues is set.
func (s *state) write(p []byte, queues bool) (int, error) {
	try := s.link.TryWrite
	if queues {
		if q, ok := s.link.(link.Queuer); ok {
			try = q.TryQueue
		}
	}
	for done := 0; ; s.wr.wait() {
		if err := s.writable(); err != nil {
			if done == 0 && err == errPipe { //nolint:errorlint // it is never wrapped
				return 0, s.afterCloseWrite()
			}
			return done, s.abandon(done, len(p), err)
		}
		n, err := try(p[done:])
		s.wr.count(n)
		switch done += n; {
		case err == nil && done == len(p):
			return done, nil
		case err != nil && err != link.ErrInFlight: //nolint:errorlint // it is never wrapped
			return done, s.translate(err, "write", errPipe)
		}
	}
}

// awaitDevice follows a try that returned err, and has left no byte to hand over. It
// returns halted as true if the wait for the peer's device was cut short.
func (s *state) awaitDevice(err error) (halted bool, _ error) {
	for ; errors.Is(err, link.ErrInFlight); _, err = s.link.TryWrite(nil) {
		if s.wr.halted() {
			s.link.Abandon()
			return true, nil
		}
		s.wr.wait()
	}
	if err != nil {
		err = s.translate(err, "write", errPipe)
	}
	return false, err
}

// writable returns the error that stops a write before it reaches the link.
func (s *state) writable() error {
	s.checkBypass()
	err := s.wr.check()
	if err == nil && s.wr.stop.Load()&shut != 0 {
		return errPipe
	}
	return err
}

// afterCloseWrite returns the error of a write that follows CloseWrite. As on
// TCP, a reset that no call has reported comes first.
func (s *state) afterCloseWrite() error {
	if _, err := s.link.TryWrite(nil); errors.Is(err, link.ErrReset) {
		return s.translate(err, "write", errPipe)
	}
	return errPipe
}

// abandon returns the error of a write that err stopped after done bytes.
func (s *state) abandon(done, size int, err error) error {
	if done == 0 {
		return err
	}
	s.link.Abandon()
	if done == size && s.wr.stop.Load()&(closed|shut) != 0 {
		return nil // the bytes are in flight, ahead of the end of the stream
	}
	return err
}

// halted reports whether anything stands between a call and the link.
func (h *halfConn) halted() bool { return h.stop.Load() != 0 || h.expired() }

// check returns the error that beats waiting data and free room.
func (h *halfConn) check() error {
	switch stop := h.stop.Load(); {
	case stop&closed != 0:
		return net.ErrClosed
	case h.expired():
		return h.timeOut()
	case stop&broken != 0:
		return *h.s.fault.Load()
	}
	return nil
}

// translate turns a link's error into TCP's. end is what the call returns once
// the stream is over.
func (s *state) translate(err error, call string, end error) error {
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, syscall.EPIPE):
		return end
	case errors.Is(err, link.ErrLost):
		return fmt.Errorf("%w (%w)", os.NewSyscallError(call, syscall.ECONNRESET), err)
	case errors.Is(err, link.ErrReset):
		if s.resetSeen.Swap(true) {
			return end
		}
		return os.NewSyscallError(call, syscall.ECONNRESET)
	}
	s.fail(err)
	return err
}

// fail makes err the result of every later Read and Write.
func (s *state) fail(err error) {
	s.fault.CompareAndSwap(nil, &err)
	s.rd.halt(broken)
	s.wr.halt(broken)
}

func (s *state) opError(op string, err error) error {
	return &net.OpError{Op: op, Net: s.network, Source: s.tcp.LocalAddr(), Addr: s.tcp.RemoteAddr(), Err: err}
}

// LocalAddr returns the address of this end of the TCP connection.
func (c *Conn) LocalAddr() net.Addr { return c.s.tcp.LocalAddr() }

// RemoteAddr returns the address of the other end of the TCP connection.
func (c *Conn) RemoteAddr() net.Addr { return c.s.tcp.RemoteAddr() }
