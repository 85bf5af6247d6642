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
	"time"

	"github.com/l5net/l5/internal/setup"
	"github.com/l5net/l5/internal/sys/mono"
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
	bubbled bool // see run

	visits sync.WaitGroup // handshakes, without the application's callbacks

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
	foreign  bool // the socket came from the caller
	filed    bool // the caller has a copy of the socket
	polled   bool // the caller has had its descriptor, through SyscallConn

	placeholder placeholder // nil unless one is in the kernel's queue, or on its way
	placing     bool        // a timer is about to make one
}

func wrap(inner net.Listener, plan setup.Plan, network string, foreign bool) *listener {
	l := &listener{inner: inner, plan: plan, network: network, foreign: foreign}
	l.tcp, _ = inner.(*net.TCPListener)
	l.changed.L = &l.mu
	l.bubbled = mono.InBubble() && (l.tcp == nil || plan.CallsBack())
	l.run(func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.door, l.noDoor = plan.OpenDoor(inner, network, l.notify)
		l.steer()
	})
	return l
}

// run does a call's work outside any bubble of testing/synctest, where the
// listener's goroutines and timers are. A listener that runs code from a bubble
// has to stay in it, and takes no knocks.
func (l *listener) run(work func()) {
	if l.bubbled {
		work()
	} else {
		mono.Outside(work)
	}
}

func (l *listener) notify() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.failing = false
	l.steer()
}

func (l *listener) Accept() (c net.Conn, err error) {
	l.run(func() { c, err = l.accept() })
	return c, err
}

func (l *listener) accept() (net.Conn, error) {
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
		case l.phase == closing:
			l.changed.Wait()
			continue
		case l.phase == open && l.expired():
			return nil, l.opError("accept", os.ErrDeadlineExceeded)
		}
		if c := l.queue.take(); c != nil {
			l.retractPlaceholder()
			return c, nil
		}
		if err := l.failure; err != nil && l.phase == open {
			l.failure = nil
			return nil, err
		}
		switch {
		case l.fetch.running, l.starved, l.phase != open:
			l.changed.Wait()
		case l.tcp != nil && len(l.queue) == 0:
			// Fetching here spares a plain connection a change of goroutine. But
			// it may block in the kernel, so no handshake must finish meanwhile.
			l.fetchInAccept()
		default:
			l.fetchAside()
		}
	}
}

func (l *listener) expired() bool { return !l.deadline.IsZero() && time.Until(l.deadline) <= 0 }

func (l *listener) Addr() net.Addr { return l.inner.Addr() }

// SetDeadline is as on a *net.TCPListener.
func (l *listener) SetDeadline(t time.Time) (err error) {
	if l.bubbled { // a timer there would never fire, since Accept waits for the network
		if inner, ok := l.inner.(interface{ SetDeadline(time.Time) error }); ok {
			return inner.SetDeadline(t)
		}
		return l.opError("set", errors.ErrUnsupported)
	}
	left := time.Until(t) // by the caller's clock, whichever t has
	mono.Outside(func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.phase != open {
			err = l.opError("set", net.ErrClosed)
			return
		}
		l.stopTimer()
		if l.deadline = t; !t.IsZero() {
			l.deadline = time.Now().Add(left)
			l.timer = time.AfterFunc(left, l.notify)
		}
	})
	return err
}

func (l *listener) opError(op string, err error) error {
	return &net.OpError{Op: op, Net: l.network, Addr: l.inner.Addr(), Err: err}
}
