package negotiate

import (
	"context"
	"fmt"
	"log/slog"
	"net"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/setup"
	"github.com/l5net/l5/internal/stream"
	"github.com/l5net/l5/internal/wire"
)

// An Outcome is how the set-up of one TCP connection ended.
type Outcome struct {
	Info

	// Dialed is false for a connection that came to a listener.
	Dialed bool

	// Dropped says that the connection was reset, and no application got it:
	// its handshake broke off, or strict mode refused it.
	Dropped bool

	LocalAddr, RemoteAddr net.Addr
}

// String shows the addresses too, which the method of Info would hide.
func (o Outcome) String() string {
	how := "with"
	if o.Dropped {
		how = "dropped"
	}
	return fmt.Sprintf("%v %s %v: %v", o.LocalAddr, how, o.RemoteAddr, o.Info)
}

func (p *plan) Settle(op string, o setup.Outcome) (net.Conn, error) {
	out := Outcome{
		Info: p.describe(o), Dialed: op == "dial", Dropped: o.Broken || o.Reason != nil && p.strict,
		LocalAddr: o.Conn.LocalAddr(), RemoteAddr: o.Conn.RemoteAddr(),
	}
	count(out)
	if p.onOutcome != nil {
		p.onOutcome(out)
	}
	switch {
	case o.Broken:
		p.log(op, "reset", out)
		return nil, o.Reason
	case out.Dropped:
		p.log(op, "dropped", out)
		stream.Reset(o.Conn)
		return nil, &strictError{net.OpError{Op: op, Net: "tcp", Source: out.LocalAddr, Addr: out.RemoteAddr, Err: o.Reason}}
	case o.Reason == nil:
		p.log(op, "upgraded", out)
	default:
		p.log(op, "stayed on TCP", out)
	}
	remember(o.Conn, out.Info)
	return o.Conn, nil
}

func (p *plan) describe(o setup.Outcome) Info {
	local, remote := wire.AddrPort(o.Conn.LocalAddr()).Addr(), wire.AddrPort(o.Conn.RemoteAddr()).Addr()
	info := Info{
		Reason: o.Reason, Device: o.Device, Port: o.Port,
		story: &story{choices: p.choices, passed: o.Passed, afar: !remote.IsLoopback() && remote != local},
	}
	if upgraded, ok := o.Conn.(*stream.Conn); ok {
		info.Transport = stream.TransportOf(upgraded)
	}
	if info.Transport == link.Unix {
		info.Reason = info.Why(link.SHM)
	}
	return info
}

func (p *plan) log(op, what string, o Outcome) {
	if p.logger == nil {
		return
	}
	attrs := []slog.Attr{
		slog.String("op", op),
		slog.String("local", fmt.Sprint(o.LocalAddr)),
		slog.String("remote", fmt.Sprint(o.RemoteAddr)),
		slog.String("transport", o.Transport.String()),
	}
	if o.Device != "" {
		attrs = append(attrs, slog.String("device", o.Device), slog.Int("port", o.Port))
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
