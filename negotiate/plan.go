package negotiate

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/setup"
	"github.com/l5net/l5/internal/stream"
)

// Plan checks c and fills in its defaults, for packages dialer and listener.
func Plan(c Config) (setup.Plan, error) {
	c, err := c.withDefaults()
	if err != nil {
		return nil, err
	}
	p := &plan{logger: c.Logger, spin: c.Spin, strict: true}
	for _, prefix := range c.Peers {
		// Addresses are compared with IPv4 in its own form.
		if ip := prefix.Addr(); ip.Is4In6() && prefix.Bits() >= 96 {
			prefix = netip.PrefixFrom(ip.Unmap(), prefix.Bits()-96)
		}
		p.peers = append(p.peers, prefix)
	}
	wanted := c.Transports
	if i := slices.Index(wanted, link.TCP); i >= 0 {
		p.strict, wanted = false, wanted[:i]
	}
	for _, t := range wanted {
		if drivers[t] != nil && !slices.Contains(p.faster, t) {
			p.faster = append(p.faster, t)
		}
	}
	switch {
	case len(wanted) == 0:
		p.obstacle = link.ErrDisabled.With("tcp is the first allowed transport")
	case len(drivers) == 0:
		p.obstacle = link.ErrUnsupported.With("upgrades need Linux")
	case len(p.faster) == 0:
		p.obstacle = link.ErrUnsupported.With(fmt.Sprintf("this release has none of %v", wanted))
	}
	return p, nil
}

// plan implements setup.Plan.
type plan struct {
	faster   []link.Transport // allowed, present in this build, and ahead of TCP
	strict   bool
	peers    []netip.Prefix
	obstacle error
	spin     time.Duration
	logger   *slog.Logger // may be nil
}

func (p *plan) Obstacle() error { return p.obstacle }

func (p *plan) Settle(op string, o setup.Outcome) (net.Conn, error) {
	switch {
	case o.Broken:
		p.log(op, "reset", o)
		return nil, o.Reason
	case o.Reason == nil:
		p.log(op, "upgraded", o)
	case p.strict:
		p.log(op, "dropped", o)
		stream.Reset(o.Conn)
		return nil, &strictError{net.OpError{
			Op: op, Net: "tcp", Source: o.Conn.LocalAddr(), Addr: o.Conn.RemoteAddr(), Err: o.Reason,
		}}
	default:
		p.log(op, "stayed on TCP", o)
		remember(o.Conn, o.Reason)
	}
	return o.Conn, nil
}

func (p *plan) log(op, what string, o setup.Outcome) {
	if p.logger == nil {
		return
	}
	attrs := []slog.Attr{
		slog.String("op", op),
		slog.String("local", fmt.Sprint(o.Conn.LocalAddr())),
		slog.String("remote", fmt.Sprint(o.Conn.RemoteAddr())),
		slog.String("transport", Inspect(o.Conn).Transport.String()),
	}
	if o.Reason != nil {
		attrs = append(attrs, slog.String("reason", o.Reason.Error()))
	}
	p.logger.LogAttrs(context.Background(), slog.LevelDebug, "l5net: connection "+what, attrs...)
}

// strictError reads as its reason, and unwraps to the *net.OpError that
// callers of a dial look for.
type strictError struct{ op net.OpError }

func (e *strictError) Error() string {
	return fmt.Sprintf("%v (%s %v, with tcp not among the allowed transports)", e.op.Err, e.op.Op, e.op.Addr)
}

func (e *strictError) Unwrap() error { return &e.op }
