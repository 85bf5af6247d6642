package negotiate

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"time"

	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/setup"
	"github.com/l5net/l5/internal/wire"
)

// Declared peers need no knock: the dialer says hello at once, and the listener
// looks for one for a bounded time.

var errNoHello = reason.ErrPlainPeer.With("it is a declared peer, but did not say hello")

func (p *plan) declares(a netip.Addr) bool {
	return slices.ContainsFunc(p.peers, func(prefix netip.Prefix) bool { return prefix.Contains(a) })
}

// declaration implements setup.Knock with no knock.
type declaration struct{ plan *plan }

func (declaration) Matches(netip.AddrPort) bool { return true }
func (declaration) Withdraw()                   {}

func (d declaration) Upgrade(ctx context.Context, tcp net.Conn, network string) setup.Outcome {
	return d.plan.newHandshake(nil, tcp, network).lead(ctx, wire.Hello{})
}

// greet is Upgrade for a declared peer.
func (v *visit) greet() setup.Outcome {
	var first start
	var isHello bool
	var err error
	v.inband.stall(func() { isHello, err = v.sniff(&first) })
	if !isHello {
		_ = v.tcp.SetReadDeadline(time.Time{})
		if _, bare := v.tcp.(*net.TCPConn); errors.Is(err, os.ErrDeadlineExceeded) || !bare {
			v.tcp = guard(v.tcp, first)
		}
		return v.end(verdict{reason: errNoHello}, nil)
	}
	v.inband.partial = first.seen
	hello, err := v.readHello()
	if err != nil {
		return v.end(verdict{}, err)
	}
	return v.end(v.serve(v.ctx, hello))
}

func (v *visit) sniff(first *start) (isHello bool, err error) {
	_ = v.tcp.SetReadDeadline(time.Now().Add(helloTimeout))
	if err := v.ctx.Err(); err != nil {
		return false, err
	}
	if tcp, ok := v.tcp.(*net.TCPConn); ok {
		err := peekMagic(tcp)
		return err == nil, err
	}
	return first.sniff(v.tcp)
}
