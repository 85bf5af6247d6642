package l5net

import (
	"context"
	"net"
	"syscall"
	"time"

	"github.com/l5net/l5/listener"
)

// Listen is like [net.Listen], and upgrades the connections that it can. A TCP
// listener has the SetDeadline, File and SyscallConn of a [*net.TCPListener].
func Listen(network, address string) (net.Listener, error) {
	var lc ListenConfig
	return lc.Listen(context.Background(), network, address)
}

// Wrap makes an inherited, socket-activated or custom TCP listener upgrade the
// connections that it can. Use only the result afterwards; closing it closes
// ln. If a setting makes no sense, Accept returns that error.
//
// An upgraded connection's bytes do not pass through ln's connection, which is
// only closed along with it. So put a layer that reads, counts or changes the
// bytes outside Wrap. If ln's connections have a NetConn method, as those of
// TLS do, they stay on TCP.
//
// Unless ln is a [*net.TCPListener], a connection upgrades only while a call to
// Accept waits for it.
func Wrap(ln net.Listener) net.Listener {
	var lc ListenConfig
	return lc.Wrap(ln)
}

// A ListenConfig has the options of a [net.ListenConfig], with the same names
// and meanings, and l5net's own. The zero value is ready to use.
type ListenConfig struct {
	Control         func(network, address string, c syscall.RawConn) error
	KeepAlive       time.Duration
	KeepAliveConfig net.KeepAliveConfig

	// Config holds l5net's own settings.
	Config Config

	base net.ListenConfig // holds the option that has no field
}

func (lc *ListenConfig) net() net.ListenConfig {
	nlc := lc.base
	nlc.Control, nlc.KeepAlive, nlc.KeepAliveConfig = lc.Control, lc.KeepAlive, lc.KeepAliveConfig
	return nlc
}

// Listen is [Listen] with lc's options.
func (lc *ListenConfig) Listen(ctx context.Context, network, address string) (net.Listener, error) {
	return listener.Listen(ctx, lc.net(), lc.Config, network, address)
}

// ListenPacket is [net.ListenConfig.ListenPacket]. Packets are never upgraded.
func (lc *ListenConfig) ListenPacket(ctx context.Context, network, address string) (net.PacketConn, error) {
	nlc := lc.net()
	return nlc.ListenPacket(ctx, network, address)
}

// Wrap is [Wrap] with lc's Config. The other options are ln's own business.
func (lc *ListenConfig) Wrap(ln net.Listener) net.Listener { return listener.Wrap(ln, lc.Config) }

// MultipathTCP is like [net.ListenConfig.MultipathTCP].
func (lc *ListenConfig) MultipathTCP() bool { return lc.base.MultipathTCP() }

// SetMultipathTCP is like [net.ListenConfig.SetMultipathTCP].
func (lc *ListenConfig) SetMultipathTCP(use bool) { lc.base.SetMultipathTCP(use) }
