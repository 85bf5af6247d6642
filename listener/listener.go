// Package listener accepts connections, shakes hands with those that knocked,
// and queues them in the order of their dials. It is a part of package l5net,
// which is the one to import.
package listener

import (
	"context"
	"errors"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/l5net/l5/internal/setup"
	"github.com/l5net/l5/negotiate"
)

// Listen is l5net.ListenConfig.Listen, with the options of package net in lc.
func Listen(ctx context.Context, lc net.ListenConfig, config negotiate.Config, network, address string) (net.Listener, error) {
	if !setup.IsTCP(network) {
		return lc.Listen(ctx, network, address)
	}
	plan, err := negotiate.Plan(config)
	if err != nil {
		return nil, err
	}
	plan.Prepare()
	inner, err := lc.Listen(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return newHandle(wrap(inner, plan, network, false)), nil
}

// Wrap is l5net.ListenConfig.Wrap.
func Wrap(inner net.Listener, config negotiate.Config) net.Listener {
	switch inner.(type) {
	case *listener, *handle:
		return inner
	}
	if !setup.IsTCP(inner.Addr().Network()) {
		return inner
	}
	plan, err := negotiate.Plan(config)
	if err != nil {
		return misconfigured{inner, err}
	}
	return wrap(inner, plan, "tcp", true)
}

// misconfigured reports a bad setting where Wrap cannot.
type misconfigured struct {
	net.Listener
	err error
}

func (m misconfigured) Accept() (net.Conn, error) { return nil, m.err }

type listener struct {
	inner   net.Listener
	tcp     *net.TCPListener // inner, if it is a bare one; else nil
	network string
	plan    setup.Plan

	visits sync.WaitGroup

	mu       sync.Mutex
	changed  sync.Cond  // anything below has
	door     setup.Door // nil if noDoor is not
	noDoor   error
	queue    queue
	waiting  int   // calls inside Accept
	failure  error // of a fetch, for the next Accept
	fetch    fetchState
	hosting  int  // handshakes that run
	starved  bool // fetches wait for one of them to free its descriptors
	failing  bool // a fetch failed with no Accept waiting, and nothing has changed since
	deadline time.Time
	timer    *time.Timer // for the deadline, and then for draining
	phase    phase
	foreign  bool // the socket came from the caller, or the caller has seen it
	filed    bool // the caller has a copy of the socket
}

func wrap(inner net.Listener, plan setup.Plan, network string, foreign bool) *listener {
	l := &listener{inner: inner, plan: plan, network: network, foreign: foreign}
	l.tcp, _ = inner.(*net.TCPListener)
	l.changed.L = &l.mu
	l.mu.Lock()
	defer l.mu.Unlock()
	l.door, l.noDoor = plan.OpenDoor(inner, network, l.notify)
	l.steer()
	return l
}

func (l *listener) notify() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.failing = false
	l.steer()
}

func (l *listener) Accept() (net.Conn, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiting++
	l.failing = false
	defer func() {
		l.waiting--
		l.steer()
	}()
	for {
		switch {
		case l.phase == closed, l.phase == draining && l.drained():
			return nil, l.opError("accept", net.ErrClosed)
		case l.phase != open:
			if l.phase == draining && l.queue.next() >= 0 {
				return l.queue.take(), nil
			}
			l.changed.Wait()
			continue
		case l.expired():
			return nil, l.opError("accept", os.ErrDeadlineExceeded)
		}
		if c := l.queue.take(); c != nil {
			return c, nil
		}
		if err := l.failure; err != nil {
			l.failure = nil
			return nil, err
		}
		switch {
		case l.fetch.running, l.starved:
			l.changed.Wait()
		case l.tcp != nil:
			// Fetching here spares a plain connection a change of goroutine.
			l.fetch = fetchState{running: true, inAccept: true}
			l.fetchOne()
			l.changed.Broadcast() // Close waits for the fetch
		default:
			l.fetchAside()
		}
	}
}

func (l *listener) expired() bool { return !l.deadline.IsZero() && time.Until(l.deadline) <= 0 }

func (l *listener) Addr() net.Addr { return l.inner.Addr() }

// SetDeadline is as on a *net.TCPListener.
func (l *listener) SetDeadline(t time.Time) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.phase != open {
		return l.opError("set", net.ErrClosed)
	}
	l.stopTimer()
	// The timer and Accept must go by one clock, whichever t has.
	if l.deadline = t; !t.IsZero() {
		now := time.Now()
		l.deadline = now.Add(t.Sub(now))
		l.timer = time.AfterFunc(t.Sub(now), l.notify)
	}
	return nil
}

// File is as on a *net.TCPListener, if the wrapped listener has it.
func (l *listener) File() (*os.File, error) {
	if f, ok := l.inner.(interface{ File() (*os.File, error) }); ok {
		l.mark(&l.filed)
		return f.File()
	}
	return nil, l.opError("file", errors.ErrUnsupported)
}

// SyscallConn is as on a *net.TCPListener, if the wrapped listener has it.
func (l *listener) SyscallConn() (syscall.RawConn, error) {
	if c, ok := l.inner.(syscall.Conn); ok {
		l.mark(&l.foreign)
		return c.SyscallConn()
	}
	return nil, l.opError("raw-control", errors.ErrUnsupported)
}

func (l *listener) mark(flag *bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	*flag = true
	l.steer()
}

func (l *listener) opError(op string, err error) error {
	return &net.OpError{Op: op, Net: l.network, Addr: l.inner.Addr(), Err: err}
}
