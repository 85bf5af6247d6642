// Package dialer reaches a peer: it knocks before each TCP attempt, and shakes
// hands on the one that connects. None of its exports is for programs, which
// import package l5net.
package dialer

import (
	"context"
	"errors"
	"net"
	"syscall"
	"time"

	"github.com/l5net/l5/internal/handshake"
	"github.com/l5net/l5/internal/nethook"
	"github.com/l5net/l5/internal/setup"
	"github.com/l5net/l5/internal/sys/mono"
	"github.com/l5net/l5/negotiate"
)

// maxKnocks bounds a dial's upgrade attempts. After the last it dials plain, once.
const maxKnocks = 3

func init() {
	nethook.OnDial(func(ctx context.Context, d net.Dialer, network, address string) (net.Conn, error) {
		return Dial(ctx, d, negotiate.Config{Transports: nethook.Transports()}, network, address)
	})
}

// Dial is l5net.Dialer.DialContext, with the options of package net in d.
func Dial(ctx context.Context, d net.Dialer, config negotiate.Config, network, address string) (net.Conn, error) {
	nethook.UnhookDialer(&d)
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
		for tries, retry := 0, true; retry && tries < maxKnocks; tries++ {
			r, err := upgrade(ctx, d, plan, network, address)
			if reason = r.Reason; err != nil && r.Retry {
				continue
			} else if err != nil {
				return nil, err
			}
			c, err := plan.Finish("dial", r)
			if !r.Broken {
				return c, err
			}
			reason, retry = r.Reason, r.Retry
		}
	}
	tcp, err := d.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return plan.Finish("dial", handshake.Result{Conn: tcp, Reason: reason})
}

func upgrade(ctx context.Context, d net.Dialer, plan setup.Plan, network, address string) (handshake.Result, error) {
	a := attempts{config: plan.Discovery()}
	tcp, err := a.dial(ctx, d, network, address)
	knock, reason := a.finish(tcp)
	if err != nil || knock == nil {
		// A dial that was held up can find its connection claimed and closed already.
		return handshake.Result{Conn: tcp, Reason: reason, Retry: a.knocked && errors.Is(err, syscall.ECONNRESET)}, err
	}
	var r handshake.Result
	mono.OutsideContext(ctx, func(ctx context.Context) { r = knock.Upgrade(ctx, tcp, network) })
	if r.Reason != nil && errors.Is(ctx.Err(), context.Canceled) {
		_ = tcp.Close()
		return r, &net.OpError{Op: "dial", Net: network, Source: d.LocalAddr, Addr: tcp.RemoteAddr(), Err: canceledError{}}
	}
	return r, nil
}

// canceledError is as package net's, which is private.
type canceledError struct{}

func (canceledError) Error() string     { return "operation was canceled" }
func (canceledError) Is(err error) bool { return err == context.Canceled }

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
