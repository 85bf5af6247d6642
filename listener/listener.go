// Package listener accepts connections, shakes hands on those that knocked, and
// queues them in the order of their dials. None of its exports is for programs,
// which import package l5net.
//
// A listener is one state machine under one lock, which its door uses too. An event
// takes the lock, changes the state, and calls advance, which decides whether a
// fetch should run. A connection goes this way:
//
//	kernel's queue
//	      │ fetch: one at a time, for a waiting Accept or a pending knock
//	      ▼
//	    match ─── a knock, a declared peer, or TCP_DEFER_ACCEPT ───┐
//	      │ plain, or announced in a peering                       ▼
//	      │                               in set-up, on a goroutine of its own
//	      ▼                                  │ upgraded, or plain  │ broken off
//	    ready ◀──────────────────────────────┘                     ▼
//	      │ each one ahead of it has gone, or waits for its client    reset
//	      ▼
//	    Accept
//
// And the listener itself:
//
//	open ── Close ──▶ closing ── another process has the socket ──▶ draining
//	                     │ it was the last, or nothing is queued       │ empty, or
//	                     ▼                                             │ drainTime
//	                   closed ◀────────────────────────────────────────┘
//
// The lock is never held in a wait, a callback, or a wrapper's Accept or Close.
package listener

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/l5net/l5/internal/discover"
	"github.com/l5net/l5/internal/handshake"
	"github.com/l5net/l5/internal/nethook"
	"github.com/l5net/l5/internal/peering"
	"github.com/l5net/l5/internal/setup"
	"github.com/l5net/l5/internal/sys/mono"
	"github.com/l5net/l5/internal/wire"
	"github.com/l5net/l5/negotiate"
)

// Listen is l5net.ListenConfig.Listen, with the options of package net in lc.
func Listen(ctx context.Context, lc net.ListenConfig, config negotiate.Config, network, address string) (net.Listener, error) {
	if !setup.IsTCP(network) {
		return lc.Listen(ctx, network, address)
	}
	nethook.UnhookListenConfig(&lc)
	h, err := listen(config, network, opened, func() (net.Listener, error) { return lc.Listen(ctx, network, address) })
	if err != nil {
		return nil, err
	}
	return h, nil
}

// An origin says how a listener came by its socket.
type origin int

const (
	opened    origin = iota
	wrapped          // the caller's, who may share it
	inherited        // from net.FileListener, whose caller has a copy
)

func listen(config negotiate.Config, network string, from origin, open func() (net.Listener, error)) (*handle, error) {
	plan, err := negotiate.Plan(config)
	if err != nil {
		return nil, err
	}
	plan.Discovery().Prepare() // between the listen and the door's opening, connections are plain
	inner, err := open()
	if err != nil {
		return nil, err
	}
	return newHandle(wrap(inner, plan, network, from)), nil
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
	behind := takeHooked(inner)
	if behind != nil {
		behind.stepAside()
	}
	l := wrap(inner, plan, "tcp", wrapped)
	if behind != nil {
		l.deferral.inherit(&behind.deferral)
	}
	return l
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
	plan    setup.Plan
	server  handshake.ServerConfig
	bubbled bool // see run
	foreign bool // the socket came from the caller
	ownPort bool // the socket has SO_REUSEPORT

	callsOut bool // it runs the application's code: a wrapper or a callback
	deferral deferral
	aside    atomic.Bool // see stepAside

	// Set-ups make no offer after beginClosing, and end at endSetUps.
	ctx                     context.Context
	beginClosing, endSetUps context.CancelFunc

	mu       sync.Mutex
	changed  sync.Cond     // anything below has
	door     discover.Door // nil until it has opened, and for good if noDoor is set
	noDoor   error
	phase    phase
	deadline time.Time
	timer    *time.Timer // for the deadline, and then for draining
	waiting  int         // calls inside Accept
	queue    queue
	counted  int // the queue's part of the budget of descriptors

	fetch   fetchState
	failure error // of a fetch, for the next Accept
	failing bool  // a fetch failed with no Accept waiting, and nothing has changed since
	starved bool  // fetches wait for a set-up to free its descriptors

	setUps    int                // that have not finished
	awaited   int                // set-ups that Close would wait for
	hellosDue map[wire.Knock]int // see match

	filed       bool        // the caller has a copy of the socket
	polled      bool        // the caller has had its descriptor, through SyscallConn
	placeholder placeholder // nil unless one is in the kernel's queue, or on its way
	placing     bool        // a timer is about to make one
}

func wrap(inner net.Listener, plan setup.Plan, network string, from origin) *listener {
	l := &listener{inner: inner, plan: plan, foreign: from != opened, filed: from == inherited, hellosDue: map[wire.Knock]int{}}
	l.tcp, _ = inner.(*net.TCPListener)
	l.changed.L = &l.mu
	l.callsOut = l.tcp == nil || plan.CallsBack()
	l.bubbled = l.callsOut && mono.InBubble()
	l.server = handshake.ServerConfig{
		Config: &plan.Discovery().Config, Network: network,
		Peerings: new(peering.Set), Refusal: new(atomic.Pointer[error]), OnStall: l.notify,
	}
	mono.Outside(func() { // Done makes a channel, which must belong to no bubble
		l.ctx, l.endSetUps = context.WithCancel(context.Background())
		l.server.Closing, l.beginClosing = context.WithCancel(context.Background())
		l.ctx.Done()
		l.server.Closing.Done()
	})
	l.run(func() {
		door, noDoor := plan.Discovery().OpenDoor(inner, eventLock{l}, l.server)
		c, hasSocket := inner.(syscall.Conn)
		if door != nil && hasSocket {
			l.ownPort = reusesPort(c)
			l.deferral.takeOver(door, c)
			l.server.Peerings.SetAlone(!l.foreign && !l.ownPort)
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		l.door, l.noDoor = door, noDoor
		l.advance()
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

func (l *listener) Addr() net.Addr { return l.inner.Addr() }

func (l *listener) opError(op string, err error) error {
	return &net.OpError{Op: op, Net: l.server.Network, Addr: l.inner.Addr(), Err: err}
}
