package bench

import (
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"
)

// A Spec describes one run.
type Spec struct {
	Workload  string
	Transport string
	Size      int // of a message, in bytes
	Conns     int

	// The run ends after Duration, or after Messages on each connection,
	// whichever is set.
	Duration time.Duration
	Messages int
}

// A Workload is the two ends of one kind of traffic.
type Workload struct {
	// Serve answers on ln until it is closed. It returns the first wrong byte
	// or failed call that it met.
	Serve func(ln net.Listener, s Spec) error

	// Open makes one of the run's clients.
	Open func(dial func() (net.Conn, error), s Spec) (Client, error)
}

// A Client is one connection's traffic.
type Client interface {
	// Do sends message number i, and checks the reply if there is one.
	Do(i uint64) error

	// Finish returns when all that was sent has been received and checked.
	Finish() error

	io.Closer
}

// Workloads has each workload by name.
var Workloads = map[string]Workload{
	"ping":   {Serve: perConn(echo), Open: openPing},
	"stream": {Serve: perConn(sink), Open: openStream},
	"http":   {Serve: serveHTTP, Open: openHTTP},
}

const maxSize = 64 << 20

func (s Spec) resolve() (Workload, Transport, error) {
	w, ok := Workloads[s.Workload]
	if !ok {
		return w, Transport{}, fmt.Errorf("unknown workload %q", s.Workload)
	}
	t, ok := Transports[s.Transport]
	if !ok {
		return w, t, fmt.Errorf("unknown transport %q", s.Transport)
	}
	if s.Size < 1 || s.Size > maxSize || s.Conns < 1 {
		return w, t, fmt.Errorf("a run needs a connection, and a size from 1 to %d bytes", maxSize)
	}
	return w, t, nil
}

// perConn makes a Serve that gives each connection a goroutine.
func perConn(handle func(net.Conn, Spec) error) func(net.Listener, Spec) error {
	return func(ln net.Listener, s Spec) error {
		var handlers sync.WaitGroup
		var failed firstError
		for {
			c, err := ln.Accept()
			if err != nil {
				if !errors.Is(err, net.ErrClosed) {
					failed.set(err)
					ln.Close() // so that dials fail instead of waiting
				}
				handlers.Wait()
				return failed.err
			}
			handlers.Go(func() {
				defer c.Close()
				if err := handle(c, s); !errors.Is(err, io.EOF) {
					failed.set(err)
				}
			})
		}
	}
}

// firstError keeps the first error of several goroutines. Read err once they
// have ended.
type firstError struct {
	once sync.Once
	err  error
}

func (f *firstError) set(err error) {
	if err != nil {
		f.once.Do(func() { f.err = err })
	}
}
