package negotiate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"

	"github.com/l5net/l5/internal/handshake"
	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/nethook"
	"github.com/l5net/l5/internal/stream"
	"github.com/l5net/l5/internal/wire"
)

// An Outcome is how the set-up of one TCP connection ended.
type Outcome struct {
	Info
	Dialed                bool // false if it came to a listener
	Dropped               bool // it was reset: its handshake broke off, or strict mode refused it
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

func (p *plan) Finish(op string, r handshake.Result) (net.Conn, error) {
	choices := p.choicesFor(&r)
	out := Outcome{
		Info: choices.describe(r), Dialed: op == "dial", Dropped: r.Broken || r.Reason != nil && choices.strict,
		LocalAddr: r.Conn.LocalAddr(), RemoteAddr: r.Conn.RemoteAddr(),
	}
	if upgraded, ok := r.Conn.(*stream.Conn); ok && r.Reason == nil {
		stream.OnBypass(upgraded, bypassReporter(p.logger, out.LocalAddr, out.RemoteAddr, r.OnBypass))
	}
	count(out)
	if p.onOutcome != nil {
		p.onOutcome(out)
	}
	switch {
	case r.Broken:
		p.log(op, "reset", out)
		return nil, r.Reason
	case out.Dropped:
		p.log(op, "dropped", out)
		stream.Reset(r.Conn)
		return nil, &strictError{net.OpError{Op: op, Net: "tcp", Source: out.LocalAddr, Addr: out.RemoteAddr, Err: r.Reason}}
	case r.Reason == nil:
		p.log(op, "upgraded", out)
	default:
		p.log(op, "stayed on TCP", out)
	}
	remember(r.Conn, out.Info)
	return r.Conn, nil
}

// choicesFor applies the switch, which is then the reason for whatever stays on TCP. It
// also goes by r, for a connection that was set up just before l5net came on again.
func (p *plan) choicesFor(r *handshake.Result) *choices {
	if off := p.config.SwitchedOff(); off != nil && r.Reason != nil && !r.Broken {
		r.Reason = off
	}
	if errors.Is(r.Reason, handshake.ErrSetDisabled) {
		return &choices{obstacle: r.Reason}
	}
	return p.choices
}

func (c *choices) describe(r handshake.Result) Info {
	local, remote := wire.AddrPort(r.Conn.LocalAddr()).Addr(), wire.AddrPort(r.Conn.RemoteAddr()).Addr()
	info := Info{
		Reason: r.Reason, Device: r.Device, Port: r.Port,
		details: &details{choices: c, skipped: r.Skipped, otherAddress: !remote.IsLoopback() && remote != local},
	}
	if upgraded, ok := nethook.Carrier(r.Conn).(*stream.Conn); ok { // perhaps by another listener, inside this one
		info.Transport = stream.TransportOf(upgraded)
	}
	if better := c.faster[info.Transport].StandsInFor; better != link.TCP {
		info.Reason = info.Why(better)
	}
	return info
}

// bypassReporter returns what an upgraded connection calls if the application has
// used its descriptor for data. tellListener is nil for a dialed one.
func bypassReporter(logger *slog.Logger, local, remote net.Addr, tellListener func()) func(cause error) {
	return func(cause error) {
		text := "l5net: connection reset; dial it with package net"
		if tellListener != nil {
			tellListener()
			text = "l5net: connection reset; its listener keeps later ones on TCP"
		}
		// This is an outage, so it is logged with no Logger too.
		cmp.Or(logger, slog.Default()).Warn(text, "local", local.String(), "remote", remote.String(), "reason", cause.Error())
	}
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
