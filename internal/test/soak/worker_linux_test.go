package soak

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/l5net"
)

const (
	// The first workers are stopped but never killed, so a session between two
	// of them must be whole. Others may be cut short, but never be wrong or hang.
	workers, survivors = 4, 2

	dialersEach = 3
)

// A worker has sessions with all the others. It writes any failure to its
// standard error, and exits.
type worker struct {
	running atomic.Bool
	dialers sync.WaitGroup

	mu    sync.Mutex
	tally Tally
}

// A Tally counts the sessions that a worker dialed.
type Tally struct{ Whole, OnSHM, Cut, Bytes int64 }

// A Place says which of the addresses is the worker's own.
type Place struct {
	Self      int
	Addresses []string
}

// A header opens a session. The dialer then sends Out bytes and a half-close,
// while the other end sends Back bytes.
type header struct {
	Start, Out, Back int64
	Sure             bool // neither end will be killed
}

// Serve accepts on the inherited listener.
func (w *worker) Serve(none, *none) error {
	file := os.NewFile(3, "listener")
	defer file.Close()
	inherited, err := net.FileListener(file)
	if err != nil {
		return err
	}
	ln := l5net.Wrap(inherited)
	go func() {
		for {
			c, err := ln.Accept()
			if err != nil {
				log.Fatal(err)
			}
			go answer(c)
		}
	}()
	return nil
}

func answer(c net.Conn) {
	defer c.Close()
	_ = c.SetDeadline(time.Now().Add(testenv.Patience))
	var h header
	err := binary.Read(c, binary.BigEndian, &h)
	if err == nil {
		err = exchange(c, h.Start, h.Back, h.Out)
	}
	checkSession(c, h, err)
}

func exchange(c net.Conn, start, out, in int64) error {
	sent := make(chan error, 1)
	go func() {
		err := (&pattern{start: start + out}).send(c, out)
		if err == nil {
			err = c.(interface{ CloseWrite() error }).CloseWrite()
		}
		sent <- err
	}()
	p := pattern{start: start + in}
	err := p.receive(c, in+1)
	switch {
	case err == nil:
		err = fmt.Errorf("%w: more than the %d that were sent", errWrong, in)
	case errors.Is(err, io.EOF) && p.done == in:
		err = nil
	default:
		err = fmt.Errorf("after reading %d of %d bytes: %w", p.done, in, err)
	}
	return errors.Join(err, <-sent)
}

func checkSession(c net.Conn, h header, err error) {
	if err != nil && h.Sure || errors.Is(err, errWrong) || errors.Is(err, os.ErrDeadlineExceeded) {
		log.Fatalf("session %+v at %v with %v on %+v: %v", h, c.LocalAddr(), c.RemoteAddr(), l5net.Inspect(c), err)
	}
}

// Start dials until Rest.
func (w *worker) Start(p Place, _ *none) error {
	w.running.Store(true)
	for range dialersEach {
		w.dialers.Go(func() {
			for w.running.Load() {
				other := (p.Self + 1 + rand.IntN(workers-1)) % workers
				w.session(p.Addresses[other], p.Self < survivors && other < survivors)
			}
		})
	}
	return nil
}

func (w *worker) session(address string, sure bool) {
	c, err := l5net.DialTimeout("tcp", address, testenv.Patience)
	if err != nil {
		log.Fatal(err) // the port stays open while its worker is dead
	}
	defer c.Close()
	_ = c.SetDeadline(time.Now().Add(testenv.Patience))
	size := func() int64 { return rand.Int64N(16 << 20 >> rand.IntN(20)) }
	h := header{rand.Int64N(period), size(), size(), sure}
	if err = binary.Write(c, binary.BigEndian, h); err == nil {
		err = exchange(c, h.Start, h.Out, h.Back)
	}
	checkSession(c, h, err)

	w.mu.Lock()
	defer w.mu.Unlock()
	if err != nil {
		w.tally.Cut++
		return
	}
	w.tally.Whole++
	w.tally.Bytes += h.Out + h.Back
	if l5net.Inspect(c).Transport == l5net.SHM {
		w.tally.OnSHM++
	}
}

// Rest returns once the sessions that the worker dialed are over.
func (w *worker) Rest(_ none, t *Tally) error {
	w.running.Store(false)
	w.dialers.Wait()
	*t = w.tally
	return nil
}

func (*worker) Measure(_ none, h *testenv.Holdings) error { return h.Measure() }
