package listener

import (
	"net"
	"sync"

	"github.com/l5net/l5/internal/nethook"
	"github.com/l5net/l5/negotiate"
)

// In a program that "l5 go" has built, each of package net's TCP listeners has one
// of ours behind it. The program may still Wrap that, with a Config of its own and
// through any other wrappers. The hooked listener then steps aside, and only
// passes connections on.

// hooked has those listeners by the pointer that Addr returns, as wrappers do too.
var hooked = struct {
	sync.Mutex
	at map[*net.TCPAddr]*listener
}{at: map[*net.TCPAddr]*listener{}}

func init() { nethook.OnListen(listenHooked) }

func listenHooked(network string, fromFile bool, open func() (net.Listener, error)) (net.Listener, error) {
	from := opened
	if fromFile {
		from = inherited
	}
	h, err := listen(negotiate.Config{Transports: nethook.Transports()}, network, from, open)
	if err != nil {
		return nil, err
	}
	address, _ := h.Addr().(*net.TCPAddr)
	hooked.Lock()
	defer hooked.Unlock()
	hooked.at[address] = h.listener
	return h, nil
}

// takeHooked forgets and returns the hooked listener behind ln, or nil.
func takeHooked(ln net.Listener) *listener {
	if !nethook.Patched {
		return nil
	}
	address, _ := ln.Addr().(*net.TCPAddr)
	hooked.Lock()
	defer hooked.Unlock()
	l := hooked.at[address]
	delete(hooked.at, address)
	return l
}

// stepAside closes l's door. What l has queued by then still comes out of Accept.
func (l *listener) stepAside() {
	l.run(func() {
		l.aside.Store(true)
		if l.door != nil {
			l.door.Close()
		}
		l.notify()
	})
}
