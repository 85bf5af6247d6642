// Package setup is what package negotiate gives to the packages dialer and
// listener. It is internal so that it can change.
package setup

import (
	"net"

	"github.com/l5net/l5/internal/discover"
	"github.com/l5net/l5/internal/handshake"
)

// A Plan is a configuration with its defaults filled in.
type Plan interface {
	// Obstacle returns the reason why no connection can upgrade, or nil.
	Obstacle() error

	// Discovery returns the settings for knocks and handshakes.
	Discovery() *discover.Config

	// Finish records and logs a result, and returns the connection for the
	// application. If there is none, or strict mode closes it, it returns why.
	Finish(op string, r handshake.Result) (net.Conn, error)

	// CallsBack reports whether Finish runs the application's code.
	CallsBack() bool
}

// IsTCP reports whether network is one whose connections can upgrade.
func IsTCP(network string) bool { return network == "tcp" || network == "tcp4" || network == "tcp6" }
