package bench

import (
	"cmp"
	"fmt"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/l5net/l5/internal/mono"
)

// A Result is what one run measured.
type Result struct {
	Spec
	Done    int64 // messages, on all connections
	Least   int64 // messages on the connection that had the fewest
	Elapsed time.Duration
	Latency Histogram

	ClientCPU, ServerCPU CPU
}

// Rate returns messages a second.
func (r Result) Rate() float64 { return float64(r.Done) / r.Elapsed.Seconds() }

// Run runs spec against the server.
func (s *Server) Run(spec Spec) (Result, error) {
	return s.Hold(spec, func(clients []Client) (Result, error) {
		before, err := s.ask("usage", spec)
		if err != nil {
			return Result{}, err
		}
		r, err := drive(clients, spec)
		if err != nil {
			return r, err
		}
		after, err := s.ask("usage", spec)
		r.ServerCPU = after.CPU.minus(before.CPU)
		return r, err
	})
}

// Hold opens spec's clients, sends one message on each, and calls use.
func (s *Server) Hold(spec Spec, use func([]Client) (Result, error)) (r Result, err error) {
	opened, err := s.ask("open", spec)
	if err == nil {
		r, err = withClients(spec, opened.Address, use)
		// The server's own complaint says more than the EOF that it caused.
		_, closeErr := s.ask("close", spec)
		if err != nil && closeErr != nil {
			err = fmt.Errorf("%w (%w)", err, closeErr)
		}
		err = cmp.Or(err, closeErr)
	}
	if err != nil {
		err = fmt.Errorf("%s on %s: %w", spec.Workload, spec.Transport, err)
	}
	return r, err
}

func withClients(spec Spec, address string, use func([]Client) (Result, error)) (Result, error) {
	w, t, err := spec.resolve()
	if err != nil {
		return Result{}, err
	}
	clients := make([]Client, spec.Conns)
	for i := range clients {
		c, err := w.Open(func() (net.Conn, error) { return t.Dial(address) }, spec)
		if err != nil {
			return Result{}, err
		}
		defer c.Close()
		if err := cmp.Or(c.Do(0), c.Finish()); err != nil {
			return Result{}, err
		}
		clients[i] = c
	}
	runtime.GC() // so that no run pays for the one before
	return use(clients)
}

// timeEvery is how many messages go by for each that is timed. Reading the
// clock for all of them would add a fifth to the shortest round trips. It is
// prime, so that it keeps in step with no cycle of the ring or the scheduler.
const timeEvery = 7

// drive runs the clients side by side.
func drive(clients []Client, spec Spec) (Result, error) {
	r := Result{Spec: spec, Latency: Histogram{}, Least: -1}
	var (
		mu      sync.Mutex
		running sync.WaitGroup
		failed  firstError
		over    atomic.Bool
	)
	start := make(chan struct{})
	for _, c := range clients {
		running.Go(func() {
			latency := Histogram{}
			<-start
			n, err := loop(c, spec, &over, latency)
			if failed.set(err); err != nil {
				over.Store(true)
			}
			mu.Lock()
			defer mu.Unlock()
			r.Latency.merge(latency)
			if r.Done += n; r.Least < 0 || n < r.Least {
				r.Least = n
			}
		})
	}
	cpu, began := usedCPU(), time.Now()
	if spec.Duration > 0 {
		defer time.AfterFunc(spec.Duration, func() { over.Store(true) }).Stop()
	}
	close(start)
	running.Wait()
	r.Elapsed, r.ClientCPU = time.Since(began), usedCPU().minus(cpu)
	return r, failed.err
}

func loop(c Client, spec Spec, over *atomic.Bool, latency Histogram) (done int64, err error) {
	for ; err == nil && !over.Load() && (spec.Messages == 0 || done < int64(spec.Messages)); done++ {
		if done%timeEvery != 0 {
			err = c.Do(uint64(done + 1))
			continue
		}
		began := mono.Now()
		err = c.Do(uint64(done + 1))
		latency.add(mono.Now() - began)
	}
	if err == nil {
		err = c.Finish()
	}
	return done, err
}
