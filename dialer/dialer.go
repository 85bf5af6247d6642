// Package dialer reaches a peer: it knocks before each TCP attempt, and shakes
// hands on the one that connects. It is a part of package l5net, which is the
// one to import.
package dialer

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/l5net/l5/internal/setup"
	"github.com/l5net/l5/internal/sys/mono"
	"github.com/l5net/l5/negotiate"
)

// maxKnocks bounds a dial's upgrade attempts. After the last it dials plain, once.
const maxKnocks = 3

// Dial is l5net.Dialer.DialContext, with the options of package net in d.
func Dial(ctx context.Context, d net.Dialer, config negotiate.Config, network, address string) (net.Conn, error) {
	if !setup.IsTCP(network) {
		return d.DialContext(ctx, network, address)
	}
	plan, err := negotiate.Plan(config)
	if err != nil {
		return nil, err
	}
	reason := plan.Obstacle()
	if reason == nil {
		var cancel context.CancelFunc
		ctx, cancel = bound(ctx, &d)
		defer cancel()
		for tries, again := 0, true; again && tries < maxKnocks; tries++ {
			o, err := upgrade(ctx, d, plan, network, address)
			if err != nil {
				return nil, err
			}
			c, err := plan.Settle("dial", o)
			if !o.Broken {
				return c, err
			}
			reason, again = o.Reason, o.Again
		}
	}
	tcp, err := d.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return plan.Settle("dial", setup.Outcome{Conn: tcp, Reason: reason})
}

func upgrade(ctx context.Context, d net.Dialer, plan setup.Plan, network, address string) (setup.Outcome, error) {
	a := attempts{plan: plan}
	tcp, err := a.dial(ctx, d, network, address)
	knock, reason := a.finish(tcp)
	if err != nil || knock == nil {
		return setup.Outcome{Conn: tcp, Reason: reason}, err
	}
	var o setup.Outcome
	mono.OutsideContext(ctx, func(ctx context.Context) { o = knock.Upgrade(ctx, tcp, network) })
	if o.Reason != nil && errors.Is(ctx.Err(), context.Canceled) {
		_ = tcp.Close()
		return o, &net.OpError{Op: "dial", Net: network, Source: d.LocalAddr, Addr: tcp.RemoteAddr(), Err: context.Canceled}
	}
	return o, nil
}

// bound puts d's own limits into ctx, so that they cover the handshake and a
// second dial too.
func bound(ctx context.Context, d *net.Dialer) (context.Context, context.CancelFunc) {
	deadline := d.Deadline
	if d.Timeout != 0 {
		if t := time.Now().Add(d.Timeout); deadline.IsZero() || t.Before(deadline) {
			deadline = t
		}
	}
	legacy := d.Cancel //nolint:staticcheck // callers may still set it
	var cancel context.CancelFunc
	switch {
	case !deadline.IsZero():
		ctx, cancel = context.WithDeadline(ctx, deadline)
	case legacy != nil:
		ctx, cancel = context.WithCancel(ctx)
	default:
		return ctx, func() {}
	}
	if legacy != nil {
		go func() {
			select {
			case <-legacy:
				cancel()
			case <-ctx.Done():
			}
		}()
	}
	return ctx, cancel
}
