//go:build !linux

package discover

import (
	"context"
	"net"
	"net/netip"
	"sync"
	"syscall"

	"github.com/l5net/l5/internal/handshake"
)

// No transport exists here, so every Config has an Obstacle, and there is no Door.

// Bind is never reached.
func (c *Config) Bind(syscall.RawConn, *net.TCPAddr) error { return c.Obstacle }

// Knock is never reached.
func (c *Config) Knock(context.Context, syscall.RawConn, netip.AddrPort) (Knock, error) {
	return nil, c.Obstacle
}

// OpenDoor returns the Obstacle.
func (c *Config) OpenDoor(net.Listener, sync.Locker, handshake.ServerConfig) (Door, error) {
	return nil, c.Obstacle
}
