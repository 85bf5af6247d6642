// Package discover finds out whether the other end of a TCP connection uses l5net,
// without a byte on that connection. A listener has a [Door]. A dialer knocks there
// with its connection's addresses, and only then lets TCP's handshake finish. So
// once a connection has been accepted, its knock has arrived or there is none.
//
//	peer                   dialer            listener
//	in this namespace      knock_linux.go    door_linux.go, pending_linux.go
//	with a peering         peerings_linux.go announced_linux.go
//	one of many siblings   siblings_linux.go index_linux.go
//	in another namespace   dir_linux.go      dirdoor_linux.go
//	                       mark_linux.go
//	on another host        remote_linux.go   remotedoor_linux.go
//	                       ping_linux.go
//	declared               no knock: the dialer says hello at once
//
// Each way is a [Knock], and each leads to package handshake. Those that may set
// up RDMA take turns: see pacing_linux.go.
package discover

import (
	"context"
	"net"
	"net/netip"
	"slices"

	"github.com/l5net/l5/internal/handshake"
)

// Config is what set-up needs of the settings.
type Config struct {
	handshake.Config
	Strict bool           // TCP is not allowed, so a dial has nothing to hurry back to
	Peers  []netip.Prefix // the declared peers
}

// Declares reports whether a is a declared peer's address.
func (c *Config) Declares(a netip.Addr) bool {
	return slices.ContainsFunc(c.Peers, func(prefix netip.Prefix) bool { return prefix.Contains(a) })
}

// Prepare loads what knocks between hosts need. From a cold or busy disk, that
// can outlast a handshake.
func (c *Config) Prepare() {
	if k := c.knocker(); k != nil {
		_ = k.Usable() // whoever needs it asks again
	}
}

// knocker returns what carries knocks between hosts, or nil.
func (c *Config) knocker() Knocker {
	for _, d := range c.Drivers {
		if k, ok := d.(Knocker); ok {
			return k
		}
	}
	return nil
}

// A Knock is the dialer's part of one attempt. Either Upgrade or Withdraw ends it.
type Knock interface {
	// Matches reports whether the connection from source is the knock's.
	Matches(source netip.AddrPort) bool
	Upgrade(ctx context.Context, tcp net.Conn, network string) handshake.Result
	Withdraw()
}
