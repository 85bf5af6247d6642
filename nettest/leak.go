package nettest

import (
	"net"
	"runtime"
	"testing"
)

func (nw network) testGarbageCollected(t *testing.T, end connEnd) {
	read := startRead(nw.dropOneEnd(t, end))
	eventually(t, "the garbage collector to close the connection", func() bool {
		runtime.GC()
		return read.returned()
	})
	read.hitsEOF(t)
}

// dropOneEnd abandons the given end of a new connection, and returns the other.
func (nw network) dropOneEnd(t *testing.T, end connEnd) net.Conn {
	dropped, kept := end.first(nw.pair(t))
	own(t, kept)
	must(t, "SetDeadline", dropped.SetDeadline(farOff()))
	exchange(t, dropped, kept)
	return kept
}

// testNoGoroutineLeft needs a fresh process: in this one, a goroutine that is
// started on first use and never ends would pass as one that was always there.
func (nw network) testNoGoroutineLeft(t *testing.T) {
	nw.spawn(t, countGoroutines, "").exits(t)
}

func (nw network) playCountGoroutines(t *testing.T) {
	before := goroutineStates()

	// Some connections are busy when they close, and one was never accepted.
	dialed, accepted := nw.pair(t)
	own(t, dialed, accepted)
	must(t, "SetDeadline", dialed.SetDeadline(farOff()))
	exchange(t, dialed, accepted)
	startRead(dialed).blocked(t)
	startFlood(dialed).blocked(t)
	ln := nw.listen(t)
	waiting := nw.dial(t, ln.Addr().String())

	must(t, "Close", dialed.Close())
	must(t, "Close", accepted.Close())
	must(t, "Close", waiting.Close())
	must(t, "Close", ln.Close())
	eventually(t, "the goroutines started since the first Listen to end", func() bool {
		for id := range goroutineStates() {
			if _, old := before[id]; !old {
				return false
			}
		}
		return true
	})
}
