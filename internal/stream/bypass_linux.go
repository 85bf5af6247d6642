package stream

import (
	"errors"
	"fmt"
	"math"
	"net"
	"sync/atomic"
	"syscall"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/sys/sock"
)

// Control hands out the bootstrap socket for its options. A caller may instead
// write to it, or keep a duplicate and close the connection, as event loops do.
// Those bytes bypass the link, so the stream must not seem whole.
//
// The end that was exposed looks before each write, sleep and close, and resets
// the connection. Its peer looks before it reports EOF, which covers an exit.

var (
	errWritten    = errors.New("l5net: the application wrote to the descriptor of an upgraded connection, which carries no data")
	errDuplicated = errors.New("l5net: the application closed an upgraded connection and kept a duplicate of its descriptor, which carries no data")
	errStray      = fmt.Errorf("%w: the peer wrote to the descriptor of its upgraded connection", link.ErrLost)
)

// An exposure is a bootstrap socket that the application has seen.
type exposure struct {
	socket syscall.RawConn
	sent   uint64        // by the handshake and the link; guarded by state.bufferMu
	scans  atomic.Uint64 // sock.Scans, when the application last let go of socket
}

func (s *state) written(e *exposure) bool {
	s.bufferMu.Lock()
	defer s.bufferMu.Unlock()
	sent, err := sock.Sent(e.socket)
	return err == nil && sent > e.sent
}

// excuse runs a call of the link that may send bytes of its own on the bootstrap
// socket. The caller holds s.bufferMu.
func (s *state) excuse(call func()) {
	e := s.exposed.Load()
	if e == nil || !s.profile.ReadsTCP {
		call()
		return
	}
	before, err := sock.Sent(e.socket)
	call()
	if after, afterErr := sock.Sent(e.socket); err == nil && afterErr == nil && before == e.sent {
		e.sent = after
	}
}

// expose is socket.Control, for the application.
func (s *state) expose(socket syscall.RawConn, f func(fd uintptr)) error {
	if s.exposed.Load() == nil {
		s.bufferMu.Lock()
		sent, err := sock.Sent(socket)
		if err != nil {
			sent = math.MaxUint64 // only the peer can tell
		}
		s.exposed.CompareAndSwap(nil, &exposure{socket: socket, sent: sent})
		s.bufferMu.Unlock()
	}
	e := s.exposed.Load()
	e.scans.Store(math.MaxUint64)
	err := socket.Control(f)
	e.scans.Store(sock.Scans())
	s.checkBypass()
	return err
}

// checkBypass breaks the connection if bytes have bypassed it. It costs a system
// call once the socket is exposed, and only a load before that.
func (s *state) checkBypass() {
	if e := s.exposed.Load(); e != nil {
		s.checkExposed(e)
	}
}

func (s *state) checkExposed(e *exposure) {
	if s.fault.Load() == nil && s.written(e) {
		s.fail(errWritten)
		go s.close() // the peer is waiting for those bytes
	}
}

// bypass returns how the connection has been bypassed, or nil. It runs once, as
// the connection closes, and may close the bootstrap socket.
func (s *state) bypass() error {
	e := s.exposed.Load()
	if e == nil {
		return nil
	}
	if s.written(e) {
		return errWritten
	}
	// The cheap way to find a duplicate is to close the socket and see whether
	// it lives on. That is not for a link that needs it to end its stream.
	var duplicated bool
	if tcp, bare := s.tcp.(*net.TCPConn); bare && s.profile.IgnoresTCP {
		duplicated = sock.Outlives(e.socket, func() { Reset(tcp) })
	} else {
		duplicated = sock.Duplicated(e.socket, e.scans.Load())
	}
	if duplicated {
		return errDuplicated
	}
	return nil
}

// endOfStream returns eof, unless the peer's bytes have bypassed the link.
func (s *state) endOfStream(eof error) error {
	if !s.profile.ReadsTCP && sock.Waiting(s.tcp, 1) != "" {
		return errStray
	}
	return eof
}
