package negotiate

import (
	"context"
	"net"
	"net/netip"
	"syscall"

	"github.com/l5net/l5/internal/setup"
)

// DialAsFromAfar dials a loopback target as if it were on another host, past the
// Unix door. With patient set, TCP connects only after the knock has its answer.
func DialAsFromAfar(ctx context.Context, c Config, target netip.AddrPort, patient bool) (net.Conn, error) {
	planned, err := Plan(c)
	if err != nil {
		return nil, err
	}
	p := planned.(*plan)
	var k setup.Knock
	var o setup.Outcome
	d := net.Dialer{Control: func(_, _ string, socket syscall.RawConn) error {
		if k, o.Reason = p.knockThrough(ctx, p.knocker(), socket, loopback4, target); k != nil && patient {
			_ = k.(*remoteKnock).connected(ctx)
		}
		return nil
	}}
	if o.Conn, err = d.DialContext(ctx, "tcp", target.String()); err != nil {
		if k != nil {
			k.Withdraw()
		}
		return nil, err
	}
	if k != nil {
		o = k.Upgrade(ctx, o.Conn, "tcp")
	}
	return p.Settle("dial", o)
}

// HostAnswers reports whether dials to target wait for its answer to a knock.
func HostAnswers(target netip.AddrPort) bool { return hosts.habit(target) == answering }

// ForgetHost keeps a test from inheriting what another has learnt of host.
func ForgetHost(host netip.Addr) { hosts.note(host, unknown) }

// Refresh does for a door what a plain connection from afar would.
func Refresh(d setup.Door) error { return d.(*door).openRemote() }

// Declares reports whether c, with its defaults, declares a.
func Declares(c Config, a netip.Addr) (bool, error) {
	p, err := Plan(c)
	return err == nil && p.(*plan).declares(a), err
}
