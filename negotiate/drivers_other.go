//go:build !linux

package negotiate

import (
	"context"
	"net"
	"net/netip"
	"syscall"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/setup"
)

// With no driver, every plan has an obstacle.
var drivers map[link.Transport]func(link.Options) link.Driver

func (p *plan) Bind(syscall.RawConn, *net.TCPAddr) error { return p.obstacle }

func (p *plan) Knock(context.Context, syscall.RawConn, netip.AddrPort) (setup.Knock, error) {
	return nil, p.obstacle
}

func (*plan) Prepare() {}

func (p *plan) OpenDoor(net.Listener, string, func()) (setup.Door, error) { return nil, p.obstacle }
