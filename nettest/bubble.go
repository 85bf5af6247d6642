package nettest

import (
	"net"
	"os"
	"runtime"
	"testing"
	"testing/synctest"
	"time"
)

// A socket knows nothing of testing/synctest. It serves callers in any bubble
// or none, and its deadlines pass in real time.

// untilBlocked is call.blocked for a bubble, where a sleep would never end: the
// clock stands still while a goroutine waits for the network.
func untilBlocked(c *call) *call {
	for looks := 0; looks < 3 && !c.returned(); looks++ {
		if runtime.Gosched(); !isParked(goroutineStates()[c.goroutine]) {
			looks = 0
		}
	}
	return c
}

// exercise makes each kind of wait, and writes size bytes at once.
func exercise(t *testing.T, a, b net.Conn, size int) {
	read := untilBlocked(startRead(a))
	write := untilBlocked(startWrite(a, pattern(size)))
	receive(t, b, pattern(size))
	write.succeeds(t)
	send(t, b, note[:1])
	read.succeeds(t)

	must(t, "SetReadDeadline", a.SetReadDeadline(time.Now().Add(10*time.Millisecond)))
	wantReadError(t, a, os.ErrDeadlineExceeded)
	must(t, "SetReadDeadline", a.SetReadDeadline(time.Now().Add(time.Hour)))
	read = untilBlocked(startRead(a))
	must(t, "SetReadDeadline", a.SetReadDeadline(time.Now()))
	read.fails(t, "read", os.ErrDeadlineExceeded)

	must(t, "SetDeadline", a.SetDeadline(time.Now().Add(time.Hour)))
	exchange(t, a, b)
}

func wantCloseWakesRead(t *testing.T, c net.Conn) {
	read := untilBlocked(startRead(c))
	must(t, "Close", c.Close())
	read.fails(t, "read", net.ErrClosed)
}

func (cfg config) testBubbles(t *testing.T, a, b net.Conn) {
	synctest.Test(t, func(t *testing.T) { exercise(t, a, b, cfg.large()) })
	exercise(t, a, b, patternPeriod)
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(100 * 365 * 24 * time.Hour) // no deadline passes with it
		exchange(t, a, b)
		wantCloseWakesRead(t, a)
	})
}

func (nw network) testMadeInBubble(t *testing.T) {
	var ln net.Listener
	var a, b net.Conn
	synctest.Test(t, func(t *testing.T) {
		var err error
		ln, err = nw.Listen()
		must(t, "Listen", err)
		a, b = nw.pair(t)
		time.Sleep(time.Hour) // it ends only if no goroutine is left waiting in the bubble
		exercise(t, a, b, patternPeriod)
	})
	own(t, ln, a, b)
	nw.wantServing(t, ln)
	exercise(t, a, b, patternPeriod)
	wantCloseWakesRead(t, a)
}

func (nw network) testAcceptInBubble(t *testing.T) {
	ln := nw.listenExtended(t)
	synctest.Test(t, func(t *testing.T) {
		must(t, "SetDeadline", ln.SetDeadline(time.Now().Add(10*time.Millisecond)))
		startDoomedAccept(ln).fails(t, "accept", os.ErrDeadlineExceeded)
		must(t, "SetDeadline", ln.SetDeadline(time.Time{}))
		nw.wantServingInAccept(t, ln)

		accept := untilBlocked(startDoomedAccept(ln))
		must(t, "Close", ln.Close())
		accept.fails(t, "accept", net.ErrClosed)
	})
}
