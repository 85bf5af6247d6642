package soak

import (
	"encoding/binary"
	"errors"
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

	// Evictions mostly wait, so they have dialers of their own.
	dialersEach, evictionsEach = 3, 4
)

// A worker has sessions with all the others. It writes any failure to its
// standard error, and exits.
type worker struct {
	tight   bool // it has tightBudget
	running atomic.Bool
	dialers sync.WaitGroup

	mu    sync.Mutex
	tally Tally
}

// A Tally counts the sessions that a worker dialed. OnSHM, OverBudget and Bytes
// are of the whole ones, and evictions are not among those.
type Tally struct{ Whole, OnSHM, OverBudget, Bytes, Evictions, EvictionsOnSHM, Cut int64 }

// A Place says which of the addresses is the worker's own.
type Place struct {
	Self      int
	Addresses []string
}

// Serve accepts on the inherited listener.
func (w *worker) Serve(tight bool, _ *none) error {
	if w.tight = tight; tight {
		if err := tightenBudget(); err != nil {
			return err
		}
	}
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
		err = h.play(c, h.Answerer, h.Dialer)
	}
	checkSession(c, h, err)
}

func checkSession(c net.Conn, h header, err error) {
	if err != nil && h.Sure || errors.Is(err, errWrong) || errors.Is(err, os.ErrDeadlineExceeded) {
		log.Fatalf("session %+v at %v with %v on %+v: %v", h, c.LocalAddr(), c.RemoteAddr(), l5net.Inspect(c), err)
	}
}

// Start dials until Rest.
func (w *worker) Start(p Place, _ *none) error {
	w.running.Store(true)
	if w.tight {
		w.dialers.Go(w.watchBudget)
	}
	for i := range dialersEach + evictionsEach {
		newHeader := newExchange
		if i >= dialersEach {
			newHeader = newEviction
		}
		w.dialers.Go(func() {
			for w.running.Load() {
				other := (p.Self + 1 + rand.IntN(workers-1)) % workers
				h := newHeader()
				h.Start, h.Sure = rand.Int64N(period), p.Self < survivors && other < survivors
				w.session(p.Addresses[other], h)
			}
		})
	}
	return nil
}

func (w *worker) session(address string, h header) {
	c, err := l5net.DialTimeout("tcp", address, testenv.Patience)
	if err != nil {
		log.Fatal(err) // the port stays open while its worker is dead
	}
	defer c.Close()
	_ = c.SetDeadline(time.Now().Add(testenv.Patience))
	if err = binary.Write(c, binary.BigEndian, h); err == nil {
		err = h.play(c, h.Dialer, h.Answerer)
	}
	checkSession(c, h, err)

	w.mu.Lock()
	defer w.mu.Unlock()
	w.tally.add(h, l5net.Inspect(c), err)
}

func (t *Tally) add(h header, info l5net.Info, err error) {
	switch {
	case err != nil:
		t.Cut++
	case h.Dialer.evicts() || h.Answerer.evicts():
		if t.Evictions++; info.Transport == l5net.SHM {
			t.EvictionsOnSHM++
		}
	default:
		t.Whole++
		t.Bytes += h.Dialer.Sends + h.Answerer.Sends
		if info.Transport == l5net.SHM {
			t.OnSHM++
		} else if errors.Is(info.Why(l5net.SHM), l5net.ErrLimit) {
			t.OverBudget++
		}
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
