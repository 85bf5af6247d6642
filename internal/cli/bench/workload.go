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
	About        string
	Sizes, Conns []int // what is run unless the user says otherwise

	FixedSize bool          // the workload defines its messages
	Bare      bool          // it needs only Read and Write, so the floor can run it
	Processes int           // spread the clients over so many processes
	Every     time.Duration // send a message this often, instead of flat out
	Bystander bool          // measure a plain TCP connection beside the traffic
	Redials   bool          // it dials for most messages, so a fallback is counted and is no error

	// Prepare, if set, runs at the server before it listens.
	Prepare func()

	// Serve answers on ln until it is closed. It returns the first wrong byte
	// or failed call that it met.
	Serve func(ln net.Listener, s Spec) error

	// Open makes one of the run's clients.
	Open func(dial func() (net.Conn, error), s Spec) (Client, error)

	// Background, if set, starts a load that is not measured.
	Background func(dial func() (net.Conn, error)) (io.Closer, error)

	// withClients, if set, replaces the function of that name, and so Open. It is
	// for clients that are not independent connections of this process.
	withClients func(spec Spec, address string, use func(runner) (Result, error)) (Result, error)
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
	"ping": {
		About: "a message and its echo", Sizes: []int{1, 64, 1 << 10, 16 << 10, 64 << 10, 1 << 20}, Conns: []int{1},
		Bare: true, Serve: perConn(echo), Open: openPing,
	},
	"stream": {
		About: "messages one way; latency is that of a Write", Sizes: []int{64 << 10}, Conns: []int{1},
		Bare: true, Serve: perConn(sink), Open: openStream,
	},
	"fanin": {
		About: "ping from up to four client processes", Sizes: []int{64}, Conns: []int{1, 32, 1000},
		Processes: 4, Serve: perConn(echo), Open: openPing,
	},
	"stalled": {
		About: "ping beside one connection that is flooded and never read", Sizes: []int{64}, Conns: []int{31},
		Serve: serveStalled, Open: openPing, Background: flood,
	},
	"ycsb": {
		About: "YCSB-C: Zipfian reads from a million rows of ten 100 B fields", Sizes: []int{rowSize}, Conns: []int{1, 32},
		FixedSize: true, Bare: true, Prepare: func() { rows() }, Serve: serveYCSB, Open: openYCSB,
	},
	"http": {
		About: "net/http with keep-alive; the size is the body's", Sizes: []int{64}, Conns: []int{1, 32},
		Serve: serveHTTP, Open: openHTTP,
	},
	"http-burst": {
		About: "net/http's default pool, with -conns requests at once, then a wait for all", Sizes: []int{64}, Conns: []int{32},
		Redials: true, Serve: serveHTTP, withClients: withBursts,
	},
	"http-close": {
		About: "net/http without keep-alive", Sizes: []int{64}, Conns: []int{1},
		Redials: true, Serve: serveHTTP, Open: openHTTPClose,
	},
	"proxy": {
		About: "plain TCP clients, a pooling ReverseProxy and the server: three processes", Sizes: []int{64}, Conns: []int{32},
		Serve: serveHTTP, withClients: withProxy,
	},
	"paced": {
		About: "1,000 pings a second, timed from when each was due", Sizes: []int{64}, Conns: []int{1},
		Every: time.Millisecond, Serve: perConn(echo), Open: openPing,
	},
	"paced-10k": {
		About: "paced, at 10,000 pings a second", Sizes: []int{64}, Conns: []int{1},
		Every: 100 * time.Microsecond, Serve: perConn(echo), Open: openPing,
	},
	"dial": {
		About: "dial, one ping, close", Sizes: []int{64}, Conns: []int{1},
		Redials: true, Serve: perConn(echo), Open: openRedialer,
	},
	"first-dial": {
		About: "dial and one ping, each time in a new process; its start is not timed", Sizes: []int{64}, Conns: []int{1},
		Redials: true, Serve: perConn(echo), withClients: withFreshProcesses,
	},
	"busy-host": {
		About: "ping beside a third process that is CPU-bound", Sizes: []int{64}, Conns: []int{1},
		Serve: perConn(echo), Open: openPing, Background: startBusyProcess,
	},
	"busy-server": {
		About: "ping with four CPU-bound goroutines in the server", Sizes: []int{64}, Conns: []int{1},
		Serve: serveBusy, Open: openPing,
	},
	"bystander": {
		About: "one plain TCP ping beside busy connections of the transport", Sizes: []int{64}, Conns: []int{4},
		Bystander: true,
	},
}

// RunsOn reports whether w can run on the transport of that name.
func (w Workload) RunsOn(transport string) bool { return w.Bare || transport != "floor" }

// The bounds of a Spec.
const (
	MaxSize  = 64 << 20
	MaxConns = 100_000
)

func (s Spec) resolve() (Workload, Transport, error) {
	w, ok := Workloads[s.Workload]
	if !ok || w.Serve == nil {
		return w, Transport{}, fmt.Errorf("unknown workload %q", s.Workload)
	}
	t, ok := Transports[s.Transport]
	if !ok {
		return w, t, fmt.Errorf("unknown transport %q", s.Transport)
	}
	if s.Size < 1 || s.Size > MaxSize || s.Conns < 1 || s.Conns > MaxConns {
		return w, t, fmt.Errorf("a run has 1 to %d connections and messages of 1 to %d bytes", MaxConns, MaxSize)
	}
	if w.Redials {
		t = t.lenient()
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
