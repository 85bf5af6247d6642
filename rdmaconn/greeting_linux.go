package rdmaconn

import (
	"fmt"

	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/wire"
)

// minSlot is the smallest receive that a peer may have.
const minSlot = 2 << 10

func (c *conn) greeting(secret wire.Secret) []byte {
	return wire.Greeting{
		Version: wire.Version, Relays: c.relays, Window: uint16(c.shape.Window), ReceiveSize: c.shape.ReceiveSize, Secret: secret,
	}.Append(nil)
}

// greet takes in the peer's sizes.
func (c *conn) greet(g wire.Greeting) {
	c.tx.window, c.tx.granted, c.tx.slot = uint32(g.Window), uint32(g.Window), g.ReceiveSize
}

// parseGreeting returns a peer's greeting if a link can be built on it.
func parseGreeting(data []byte) (wire.Greeting, error) {
	g, err := wire.ParseGreeting(data)
	switch {
	case err != nil:
		return g, reason.ErrPlainPeer.With("another RDMA program has that port")
	case g.Version < wire.MinVersion:
		return g, reason.ErrVersion.With(fmt.Sprintf("version %d is too old", g.Version))
	case g.Window == 0 || g.ReceiveSize < minSlot:
		return g, reason.ErrHandshake.With(fmt.Sprintf("%d receives of %d bytes are too few", g.Window, g.ReceiveSize))
	}
	return g, nil
}
