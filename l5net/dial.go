package l5net

import (
	"context"
	"net"
	"syscall"
	"time"

	"github.com/l5net/l5/dialer"
)

// Dial is like [net.Dial], and upgrades the connection if it can.
func Dial(network, address string) (net.Conn, error) {
	return DialContext(context.Background(), network, address)
}

// DialTimeout is like [net.DialTimeout]. The time-out covers the upgrade too.
func DialTimeout(network, address string, timeout time.Duration) (net.Conn, error) {
	d := Dialer{Timeout: timeout}
	return d.Dial(network, address)
}

// DialContext is [Dial] with a context, which bounds the dial but not the
// connection. It fits the DialContext field of an http.Transport.
func DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	var d Dialer
	return d.DialContext(ctx, network, address)
}

// A Dialer has the options of a [net.Dialer], with the same names and meanings,
// and l5net's own. The zero value is ready to use.
type Dialer struct {
	Timeout         time.Duration
	Deadline        time.Time
	LocalAddr       net.Addr
	FallbackDelay   time.Duration
	KeepAlive       time.Duration
	KeepAliveConfig net.KeepAliveConfig
	Resolver        *net.Resolver
	Control         func(network, address string, c syscall.RawConn) error
	ControlContext  func(ctx context.Context, network, address string, c syscall.RawConn) error

	// Deprecated: it has no effect, as in package net.
	DualStack bool

	// Deprecated: use DialContext, as in package net.
	Cancel <-chan struct{}

	// Config holds l5net's own settings.
	Config Config

	base net.Dialer // holds the option that has no field
}

// Dial is like [net.Dialer.Dial], and upgrades the connection if it can.
func (d *Dialer) Dial(network, address string) (net.Conn, error) {
	return d.DialContext(context.Background(), network, address)
}

// DialContext is like [net.Dialer.DialContext], and upgrades the connection if
// it can. In strict mode it fails if it cannot, with an error that reads as the
// reason and matches it under [errors.Is].
func (d *Dialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	nd := d.base
	nd.Timeout, nd.Deadline, nd.FallbackDelay = d.Timeout, d.Deadline, d.FallbackDelay
	nd.LocalAddr, nd.Resolver = d.LocalAddr, d.Resolver
	nd.KeepAlive, nd.KeepAliveConfig = d.KeepAlive, d.KeepAliveConfig
	nd.Control, nd.ControlContext = d.Control, d.ControlContext
	nd.Cancel = d.Cancel //nolint:staticcheck // callers may still set it
	return dialer.Dial(ctx, nd, d.Config, network, address)
}

// MultipathTCP is like [net.Dialer.MultipathTCP].
func (d *Dialer) MultipathTCP() bool { return d.base.MultipathTCP() }

// SetMultipathTCP is like [net.Dialer.SetMultipathTCP].
func (d *Dialer) SetMultipathTCP(use bool) { d.base.SetMultipathTCP(use) }
