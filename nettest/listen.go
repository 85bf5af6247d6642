package nettest

import (
	"net"
	"os"
	"syscall"
	"testing"
	"time"
)

// extendedListener is the part of *net.TCPListener that graceful restarts use.
type extendedListener interface {
	net.Listener
	syscall.Conn
	filer
	SetDeadline(t time.Time) error
}

func (nw network) listenExtended(t *testing.T) extendedListener {
	t.Helper()
	ln := nw.listen(t)
	e, ok := ln.(extendedListener)
	if !ok {
		t.Fatalf("%T lacks one of SetDeadline, File and SyscallConn", ln)
	}
	return e
}

// startDoomedAccept starts an Accept that ought to fail.
func startDoomedAccept(ln net.Listener) *call {
	return start("Accept", func() (int, error) {
		c, err := ln.Accept()
		if err == nil {
			c.Close()
		}
		return 0, err
	})
}

// wantServing wants ln to give a working connection.
func (nw network) wantServing(t *testing.T, ln net.Listener) {
	t.Helper()
	exchange(t, nw.dial(t, ln.Addr().String()), nw.accept(t, ln))
}

// wantServingInAccept is wantServing for a socket that others share, from which
// a listener must take nothing until Accept is called.
func (nw network) wantServingInAccept(t *testing.T, ln net.Listener) {
	t.Helper()
	var accepted net.Conn
	accept := start("Accept", func() (_ int, err error) {
		accepted, err = ln.Accept()
		return 0, err
	})
	dialed := nw.dial(t, ln.Addr().String())
	accept.succeeds(t)
	exchange(t, dialed, nw.adopt(t, accepted))
}

func (nw network) testBufferingBeforeAccept(t *testing.T) {
	ln := nw.listen(t)
	data := pattern(nw.buffering)
	dialed := nw.dial(t, ln.Addr().String())
	send(t, dialed, data)
	accepted := nw.accept(t, ln)
	send(t, accepted, data)
	receive(t, accepted, data)
	receive(t, dialed, data)
}

func (nw network) testAcceptOrder(t *testing.T) {
	ln := nw.listen(t)
	var dialed [5]net.Conn
	for i := range dialed {
		dialed[i] = nw.dial(t, ln.Addr().String())
	}
	// Speaking in reverse shows that the order is that of the dials.
	for i := len(dialed) - 1; i >= 0; i-- {
		send(t, dialed[i], []byte{byte(i)})
	}
	for i := range dialed {
		if got := int(take(t, nw.accept(t, ln), 1)[0]); got != i {
			t.Fatalf("Accept number %d gave dial number %d", i, got)
		}
	}
}

func (nw network) testAcceptDeadline(t *testing.T) {
	ln := nw.listenExtended(t)
	wantDeadlineReaches(t, "accept", ln.SetDeadline, func() *call { return startDoomedAccept(ln) })

	dialed := nw.dial(t, ln.Addr().String())
	must(t, "SetDeadline", ln.SetDeadline(longAgo))
	for range 2 {
		startDoomedAccept(ln).fails(t, "accept", os.ErrDeadlineExceeded)
	}
	must(t, "SetDeadline", ln.SetDeadline(time.Time{}))
	exchange(t, dialed, nw.accept(t, ln))
}

func (nw network) testListenerClose(t *testing.T) {
	ln := nw.listenExtended(t)
	first, second := startDoomedAccept(ln).blocked(t), startDoomedAccept(ln).blocked(t)
	must(t, "Close", ln.Close())
	first.fails(t, "accept", net.ErrClosed)
	second.fails(t, "accept", net.ErrClosed)

	startDoomedAccept(ln).fails(t, "accept", net.ErrClosed)
	wantOpError(t, "Close", ln.Close(), "close", net.ErrClosed)
	wantCause(t, "SetDeadline", ln.SetDeadline(farOff()), net.ErrClosed)
	_, err := ln.File()
	wantCause(t, "File", err, net.ErrClosed)
}

func (nw network) testListenerCloseResetsWaiting(t *testing.T) {
	ln := nw.listen(t)
	dialed := nw.dial(t, ln.Addr().String())
	must(t, "Close", ln.Close())
	wantReadError(t, dialed, syscall.ECONNRESET)
}

func (nw network) testListenerAddress(t *testing.T) {
	ln := nw.listen(t)
	addr := *tcpAddr(t, ln.Addr())
	// Only the port is certain, because the listener may have a wildcard IP.
	if remote := tcpAddr(t, nw.dial(t, addr.String()).RemoteAddr()); remote.Port != addr.Port {
		t.Fatalf("dialed %v, but RemoteAddr is %v", &addr, remote)
	}
	must(t, "Close", ln.Close())
	wantSameAddr(t, "Addr after Close", ln.Addr(), &addr)
}

// testListenerFile hands the socket to a successor, as a graceful restart does.
func (nw network) testListenerFile(t *testing.T) {
	ln := nw.listenExtended(t)
	f, err := ln.File()
	must(t, "File", err)
	successor, err := net.FileListener(f)
	f.Close()
	must(t, "net.FileListener", err)
	own(t, successor)
	wantSameAddr(t, "the successor's address", successor.Addr(), ln.Addr())

	nw.wantServingInAccept(t, ln)
	must(t, "Close", ln.Close())

	// The successor is a plain TCP listener, so it gets a plain client.
	plain := network{Network: Network{Dial: dialTCP}}
	plain.wantServing(t, successor)
}

func (nw network) testListenerSyscallConn(t *testing.T) {
	ln := nw.listenExtended(t)
	wantListeningSocket(t, ln)
	nw.wantServing(t, ln)
}
