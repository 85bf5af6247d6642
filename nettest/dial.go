package nettest

import (
	"context"
	"net"
	"syscall"
	"testing"
	"time"
)

func (nw network) testDialRefused(t *testing.T) {
	ln := nw.listen(t)
	address := ln.Addr().String()
	// An accepted connection keeps the port from going to another listener.
	dialed, accepted := nw.dial(t, address), nw.accept(t, ln)
	must(t, "Close", ln.Close())

	// A process that a parallel test is starting holds the socket until it execs.
	var err error
	eventually(t, "Dial to fail", func() bool {
		var c net.Conn
		if c, err = nw.tryDial(address); err == nil {
			c.Close()
		}
		return err != nil
	})
	wantOpError(t, "Dial", err, "dial", syscall.ECONNREFUSED)
	exchange(t, dialed, accepted)
}

func (nw network) testDialContextDone(t *testing.T) {
	ln := nw.listen(t)
	canceled, cancel := context.WithCancel(t.Context())
	cancel()
	expired, cancel := context.WithDeadline(t.Context(), longAgo)
	defer cancel()
	for _, ctx := range []context.Context{canceled, expired} {
		c, err := nw.Dial(ctx, ln.Addr().String())
		if err == nil {
			c.Close()
		}
		wantOpError(t, "Dial", err, "dial", ctx.Err())
	}
}

func (nw network) testDialCancelBindsDialOnly(t *testing.T) {
	ln := nw.listen(t)
	ctx, cancel := context.WithTimeout(t.Context(), watchdog)
	defer cancel()
	dialed, err := nw.Dial(ctx, ln.Addr().String())
	must(t, "Dial", err)
	read := startRead(nw.adopt(t, dialed)).blocked(t)
	cancel()

	accepted := nw.accept(t, ln)
	send(t, accepted, note[:1])
	wantCount(t, "Read", read.succeeds(t), 1)
	exchange(t, dialed, accepted)
}

// testDialTimeoutBindsDialOnly has to outlast its time-out, so it starts with a
// short one, and doubles it while the machine proves too slow.
func (nw network) testDialTimeoutBindsDialOnly(t *testing.T) {
	var err error
	for timeout := 100 * time.Millisecond; timeout < watchdog/2; timeout *= 2 {
		if err = nw.outlastDialTimeout(t, timeout); err == nil {
			return
		}
	}
	t.Fatalf("no time-out was long enough for a dial: %v", err)
}

// outlastDialTimeout returns the errors that too short a time-out can explain.
func (nw network) outlastDialTimeout(t *testing.T, timeout time.Duration) error {
	ln := nw.listen(t)
	defer ln.Close()
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	defer cancel()
	dialed, err := nw.Dial(ctx, ln.Addr().String())
	if err != nil {
		return err
	}
	defer dialed.Close()
	// A hurried dial may have settled for a fallback transport.
	if err := nw.check(dialed); err != nil {
		return err
	}
	accepted := nw.accept(t, ln)
	<-ctx.Done()
	exchange(t, dialed, accepted)
	return nil
}

func dialTCP(ctx context.Context, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}
