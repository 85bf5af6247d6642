//go:build !linux

package discover

import (
	"context"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"syscall"
)

// No transport exists here, so every Config has an Obstacle, and there is no Door.

// Bind is never reached.
func (c *Config) Bind(syscall.RawConn, *net.TCPAddr) error { return c.Obstacle }

// Knock is never reached.
func (c *Config) Knock(context.Context, syscall.RawConn, netip.AddrPort) (Knock, error) {
	return nil, c.Obstacle
}

// OpenDoor returns the Obstacle.
func (c *Config) OpenDoor(net.Listener, sync.Locker, *atomic.Pointer[error]) (Door, error) {
	return nil, c.Obstacle
}
