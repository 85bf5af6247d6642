package dialer

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"syscall"

	"github.com/l5net/l5/internal/discover"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/sys/mono"
	"github.com/l5net/l5/internal/wire"
)

// attempts follows package net through one dial. A host name can lead to
// several sockets, some at the same time, and each gets its own knock.
type attempts struct {
	config *discover.Config

	mu       sync.Mutex
	made     []attempt
	finished bool // the loser of a race can still be starting
	knocked  bool // at a listener of ours
}

type attempt struct {
	target netip.AddrPort
	knock  discover.Knock
	reason error // why there is no knock
}

// dial is d.DialContext with a knock between each socket's set-up and connect.
func (a *attempts) dial(ctx context.Context, d net.Dialer, network, address string) (net.Conn, error) {
	// Package net binds LocalAddr after Control, too late for a knock to know
	// the port. So it is bound here.
	local, narrowed, address := takeLocal(&d, network, address)
	if wrong, _ := d.LocalAddr.(*net.TCPAddr); wrong != nil {
		return d.DialContext(ctx, network, address)
	}
	control, legacy := d.ControlContext, d.Control
	d.ControlContext = func(ctx context.Context, network, address string, socket syscall.RawConn) (err error) {
		if control != nil {
			err = control(ctx, network, address, socket)
		} else if legacy != nil {
			err = legacy(network, address, socket)
		}
		if err == nil && local != nil {
			err = a.config.Bind(socket, local)
		}
		if err == nil {
			a.knock(ctx, socket, targetOf(network, address, local))
		}
		return err
	}
	tcp, err := d.DialContext(ctx, narrowed, address)
	if op, ok := errors.AsType[*net.OpError](err); ok && local != nil {
		if op.Net = network; op.Addr != nil {
			op.Source = local
		}
	}
	return tcp, err
}

func (a *attempts) knock(ctx context.Context, socket syscall.RawConn, target netip.AddrPort) {
	var knock discover.Knock
	var why error
	mono.OutsideContext(ctx, func(ctx context.Context) { knock, why = a.config.Knock(ctx, socket, target) })
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.finished {
		a.made, a.knocked = append(a.made, attempt{wire.Canonical(target), knock, why}), a.knocked || knock != nil
	} else if knock != nil {
		knock.Withdraw()
	}
}

// finish returns the knock that belongs to tcp, or why it has none, and
// withdraws the others. tcp is nil after a failed dial.
func (a *attempts) finish(tcp net.Conn) (knock discover.Knock, why error) {
	var source, target netip.AddrPort
	if tcp != nil {
		source, target = wire.AddrPort(tcp.LocalAddr()), wire.AddrPort(tcp.RemoteAddr())
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.finished = true
	why = errRedirected
	for _, made := range a.made {
		switch {
		case made.knock == nil:
			if made.target == target {
				why = made.reason
			}
		case knock == nil && made.target == target && made.knock.Matches(source):
			knock = made.knock
		default:
			made.knock.Withdraw()
		}
	}
	return knock, why
}

var errRedirected = reason.ErrRelayed.With("the socket connected with other addresses than it was given")
