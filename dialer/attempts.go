package dialer

import (
	"context"
	"errors"
	"math"
	"net"
	"net/netip"
	"strconv"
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
	local, narrowed := takeLocal(&d, network)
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
		op.Net, op.Source = network, local
	}
	return tcp, err
}

// takeLocal removes d's LocalAddr, and returns the network that has the same
// effect on the choice of addresses. It leaves a wrong one for package net to
// report.
func takeLocal(d *net.Dialer, network string) (local *net.TCPAddr, narrowed string) {
	local, _ = d.LocalAddr.(*net.TCPAddr)
	if local == nil || local.Port < 0 || local.Port > math.MaxUint16 || len(local.IP) > 0 && local.IP.To16() == nil {
		return nil, network
	}
	if network == "tcp4" && len(local.IP) > 0 && local.IP.To4() == nil {
		return nil, network
	}
	narrowed = network
	if len(local.IP) > 0 && !local.IP.IsUnspecified() {
		if narrowed = "tcp6"; local.IP.To4() != nil {
			narrowed = "tcp4"
		}
		if network != "tcp" && network != narrowed {
			return nil, network
		}
	}
	d.LocalAddr = nil
	return local, narrowed
}

// targetOf returns the address that a connect to address reaches. The kernel
// takes a wildcard to mean loopback or, in IPv4, the socket's own address.
func targetOf(network, address string, local *net.TCPAddr) netip.AddrPort {
	host, service, _ := net.SplitHostPort(address)
	ip, _ := netip.ParseAddr(host)
	if ip = ip.Unmap(); !ip.IsValid() || ip.IsUnspecified() {
		if ip = netip.IPv6Loopback(); network == "tcp4" {
			ip = netip.AddrFrom4([4]byte{127, 0, 0, 1})
			if own := wire.AddrPort(local).Addr(); own.Is4() && !own.IsUnspecified() {
				ip = own
			}
		}
	}
	port, _ := strconv.ParseUint(service, 10, 16)
	return netip.AddrPortFrom(ip, uint16(port))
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
