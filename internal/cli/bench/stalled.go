package bench

import (
	"errors"
	"io"
	"net"
	"os"
	"time"
)

// serveStalled echoes, but never reads the connection that follows the clients'.
func serveStalled(ln net.Listener, s Spec) error {
	stalling := &stallingListener{Listener: ln, after: s.Conns}
	defer func() {
		if stalling.held != nil {
			stalling.held.Close()
		}
	}()
	return perConn(echo)(stalling, s)
}

type stallingListener struct {
	net.Listener
	after int
	held  net.Conn
}

func (l *stallingListener) Accept() (c net.Conn, err error) {
	if l.after--; l.after == -1 {
		if l.held, err = l.Listener.Accept(); err != nil {
			return nil, err
		}
	}
	return l.Listener.Accept()
}

// flood returns a connection whose buffers are full, and whose writer waits.
func flood(dial func() (net.Conn, error)) (io.Closer, error) {
	const stall = 250 * time.Millisecond
	c, err := dial()
	if err != nil {
		return nil, err
	}
	filler := make([]byte, 1<<20)
	for n := 1; n > 0; {
		_ = c.SetWriteDeadline(time.Now().Add(stall))
		if n, err = c.Write(filler); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			c.Close()
			return nil, err
		}
	}
	_ = c.SetWriteDeadline(time.Time{})
	go func() {
		for err := error(nil); err == nil; {
			_, err = c.Write(filler)
		}
	}()
	return c, nil
}
