package stream

import (
	"runtime"
	"syscall"
	"time"

	"github.com/l5net/l5/internal/racesync"
	"github.com/l5net/l5/internal/sock"
)

const (
	// standInSize is how many waiting bytes a raw read can see at once.
	standInSize = 4 << 10

	// retryAfter paces a callback that asks to wait although the stream is
	// ready, for which no wake-up would come.
	retryAfter = time.Millisecond
)

// SyscallConn returns raw access to the connection.
//
// Control gets the bootstrap TCP socket, for its options. That socket carries
// no data, so Read and Write get a stand-in that behaves as the stream would:
// pools peek at it to see whether a connection is idle, closed or has data.
func (c *Conn) SyscallConn() (syscall.RawConn, error) { return rawConn{c}, nil }

// rawConn must not be package net's type, or io.Copy would splice to the
// bootstrap socket.
type rawConn struct{ c *Conn }

func (r rawConn) wrap(op string, err error) error {
	runtime.KeepAlive(r.c)
	if err != nil {
		err = r.c.s.opError(op, err)
	}
	return err
}

func (r rawConn) Control(f func(fd uintptr)) error {
	s := r.c.s
	if err := s.open(); err != nil {
		return r.wrap("raw-control", err)
	}
	tcp, ok := s.tcp.(syscall.Conn)
	if !ok { // a wrapped listener hides the socket
		return r.wrap("raw-control", standIn(func(near, _ *sock.Unix) error {
			f(uintptr(near.FD()))
			return nil
		}))
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return err
	}
	defer runtime.KeepAlive(r.c)
	return raw.Control(f)
}

func standIn(use func(near, far *sock.Unix) error) error {
	near, far, err := sock.Pair()
	if err != nil {
		return err
	}
	defer near.Close()
	defer far.Close()
	return use(near, far)
}

func (r rawConn) Read(f func(fd uintptr) bool) error {
	s := r.c.s
	s.rd.mu.Lock()
	defer s.rd.mu.Unlock()
	for {
		if err := s.rd.check(); err != nil {
			return r.wrap("raw-read", err)
		}
		idle, done, err := r.show(f)
		switch {
		case done || err != nil:
			return r.wrap("raw-read", err)
		case idle:
			s.rd.wait()
		default:
			time.Sleep(retryAfter)
		}
	}
}

// show calls f with a descriptor in the state of the incoming stream.
func (r rawConn) show(f func(fd uintptr) bool) (idle, done bool, err error) {
	s := r.c.s
	s.rd.checkBell()
	var end error
	if room := standInSize - len(s.held); room > 0 && s.rd.Met(0) {
		buf := make([]byte, room)
		var n int
		n, end = s.tryRead(buf)
		s.held = append(s.held, buf[:n]...)
		racesync.AfterReceive()
	}
	if len(s.held) == 0 && end == nil {
		// The bootstrap socket is idle too, and costs nothing to make.
		err = r.Control(func(fd uintptr) { done = f(fd) })
		return true, done, err
	}
	err = standIn(func(near, far *sock.Unix) error {
		if len(s.held) == 0 {
			far.Close()
		} else if err := far.Send(s.held, sock.NoFD); err != nil {
			return err
		}
		done = f(uintptr(near.FD()))
		s.held = s.held[len(s.held)-len(drain(near)):] // what f took is read
		return nil
	})
	return false, done, err
}

func (r rawConn) Write(f func(fd uintptr) bool) error {
	s := r.c.s
	racesync.BeforeSend()
	s.wr.mu.Lock()
	defer s.wr.mu.Unlock()
	for done := false; !done; {
		var written []byte
		_, err := s.write(nil)
		if err == nil {
			err = standIn(func(near, far *sock.Unix) error {
				done = f(uintptr(near.FD()))
				written = drain(far)
				return nil
			})
		}
		if err == nil {
			_, err = s.write(written)
		}
		if err != nil {
			return r.wrap("raw-write", err)
		}
		if !done && len(written) == 0 {
			time.Sleep(retryAfter)
		}
	}
	return r.wrap("raw-write", nil)
}

// drain returns the bytes that wait in u.
func drain(u *sock.Unix) []byte {
	var all []byte
	buf := make([]byte, standInSize)
	for {
		n, passed, _ := u.TryReceive(buf)
		sock.CloseFD(passed)
		all = append(all, buf[:n]...)
		if n == 0 {
			return all
		}
	}
}
