package bench

import (
	"runtime"
	"sync"
)

// withBursts shares one http.Transport among spec.Conns clients. Its pool keeps
// two idle connections, as by default, so each burst dials most of its own.
func withBursts(spec Spec, address string, use func(runner) (Result, error)) (Result, error) {
	d := dialer{transport: Transports[spec.Transport].lenient(), address: address}
	pool := newHTTPTransport(d.dial)
	defer pool.CloseIdleConnections()
	clients := make([]Client, spec.Conns)
	for i := range clients {
		var err error
		if clients[i], err = newGetter(pool, spec); err != nil {
			return Result{}, err
		}
	}
	if _, err := driveBursts(clients, Spec{Messages: 1}); err != nil {
		return Result{}, err
	}
	runtime.GC() // so that no run pays for the one before
	return use(func() (Result, error) { return d.counted(driveBursts(clients, spec)) })
}

// driveBursts sends one message on every client at once, waits for all, and
// starts again.
func driveBursts(clients []Client, spec Spec) (Result, error) {
	all := newLoops(clients, spec)
	return all.measure(func() error {
		var running sync.WaitGroup
		var failed firstError
		for failed.err == nil && all.each[0].more() {
			for i := range all.each {
				l := &all.each[i]
				running.Go(func() {
					failed.set(l.timed())
					l.done++
				})
			}
			running.Wait()
		}
		return failed.err
	})
}
