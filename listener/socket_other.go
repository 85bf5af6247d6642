//go:build !linux

package listener

import (
	"net"
	"syscall"

	"github.com/l5net/l5/internal/discover"
	"github.com/l5net/l5/internal/handshake"
	"github.com/l5net/l5/internal/wire"
)

// With no door, nothing is taken ahead of Accept, so none of these matters.

func watchIfBlocking(*net.TCPListener) watch { return nil }

func dialSelf(*net.TCPListener, func()) placeholder { return nil }

func isQueued(placeholder) bool { return false }

func reusesPort(syscall.Conn) bool { return false }

type deferral struct{}

func (*deferral) takeOver(discover.Door, syscall.Conn) {}

func (*deferral) inherit(*deferral) {}

func (*listener) match(net.Conn, wire.Knock) (handshake.Result, bool) {
	return handshake.Result{}, false
}

func queued(*net.TCPListener) int { return 0 }

func (l *listener) countQueue() { l.counted = len(l.queue) }

func (*listener) whyFull() error { return nil }
