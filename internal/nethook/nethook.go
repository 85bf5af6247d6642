package nethook

import (
	"context"
	"net"
	"os"

	"github.com/l5net/l5/internal/link"
)

type (
	// A DialFunc takes the place of net.Dialer.DialContext.
	DialFunc = func(ctx context.Context, d net.Dialer, network, address string) (net.Conn, error)

	// A ListenFunc calls open for the socket, which is inherited if it comes from net.FileListener.
	ListenFunc = func(network string, inherited bool, open func() (net.Listener, error)) (net.Listener, error)

	// A WriteBuffersFunc takes the place of net.Buffers.WriteTo on an upgraded connection.
	WriteBuffersFunc = func(carrier net.Conn, v *net.Buffers) (int64, error)
)

// WhyTCP is empty unless TCP is the default of this program's hooked connections.
// It continues the text of their reason, and is set before any of them is made.
var WhyTCP string

// Transports returns Config.Transports for a hooked dial or listener.
func Transports() []link.Transport {
	if WhyTCP != "" && os.Getenv("L5NET_TRANSPORTS") == "" {
		return []link.Transport{link.TCP}
	}
	return nil
}
