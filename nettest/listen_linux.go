package nettest

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// These checks do to the listening socket what event loops and restarts do.

func polls(t *testing.T, ln extendedListener) (readable bool) {
	t.Helper()
	control(t, ln, "poll", func(fd int) (err error) {
		for err = unix.EINTR; errors.Is(err, unix.EINTR); {
			var n int
			n, err = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			readable = n > 0
		}
		return err
	})
	return readable
}

// testListenerPolled calls Accept only when the descriptor is readable.
func (nw network) testListenerPolled(t *testing.T) {
	ln := nw.listenExtended(t)
	// The first dials come before anyone has asked for the descriptor.
	for _, count := range []int{2, 1, 3} {
		dialed := make([]net.Conn, count)
		for i := range dialed {
			dialed[i] = nw.dial(t, ln.Addr().String())
		}
		for _, c := range dialed {
			eventually(t, "the listener to turn readable", func() bool { return polls(t, ln) })
			exchange(t, c, nw.accept(t, ln))
		}
		if polls(t, ln) {
			t.Fatal("the listener is readable with no connection waiting")
		}
	}
}

// testListenerBlocking leaves the socket as a restart does whose new process
// fails. Package os asks for Fd to pass a file on, which ends non-blocking mode.
func (nw network) testListenerBlocking(t *testing.T) {
	ln := nw.listenExtended(t)
	f, err := ln.File()
	must(t, "File", err)
	flags, err := unix.FcntlInt(f.Fd(), unix.F_GETFL, 0)
	must(t, "fcntl", err)
	must(t, "closing the file", f.Close())
	if flags&unix.O_NONBLOCK != 0 {
		t.Fatal("Fd has left the socket non-blocking")
	}
	for range 4 {
		nw.wantServingInAccept(t, ln)
	}
	start("Close", func() (int, error) { return 0, ln.Close() }).succeeds(t)
}

func (nw network) testListenerDefersAccept(t *testing.T) {
	ln := nw.listenExtended(t)
	control(t, ln, "setsockopt", func(fd int) error {
		return unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_DEFER_ACCEPT, int(2*watchdog/time.Second))
	})
	plain := network{Network: Network{Dial: dialBare}}
	silent := plain.dial(t, ln.Addr().String())

	accept := startDoomedAccept(ln).blocked(t)
	must(t, "SetDeadline", ln.SetDeadline(longAgo))
	accept.fails(t, "accept", os.ErrDeadlineExceeded)
	must(t, "SetDeadline", ln.SetDeadline(time.Time{}))

	dialed := nw.dial(t, ln.Addr().String())
	send(t, dialed, note[:1])
	receive(t, nw.accept(t, ln), note[:1])

	send(t, silent, note[1:])
	receive(t, plain.accept(t, ln), note[1:])
}

// dialBare dials without package net, which "l5 go" may have patched.
func dialBare(_ context.Context, address string) (net.Conn, error) {
	to, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, err
	}
	family, name := unix.AF_INET6, unix.Sockaddr(&unix.SockaddrInet6{Port: int(to.Port()), Addr: to.Addr().As16()})
	if to.Addr().Is4() {
		family, name = unix.AF_INET, &unix.SockaddrInet4{Port: int(to.Port()), Addr: to.Addr().As4()}
	}
	fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), address)
	defer file.Close()
	if err := unix.Connect(fd, name); err != nil {
		return nil, err
	}
	return net.FileConn(file)
}
