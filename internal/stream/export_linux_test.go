package stream

import (
	"errors"

	"github.com/l5net/l5/internal/link"
)

// Refuses reports whether c's link fails a write of p, because the peer has
// gone. Unlike a Write, it does not use up the report of a reset.
func Refuses(c *Conn, p []byte) bool {
	c.s.wr.mu.Lock()
	defer c.s.wr.mu.Unlock()
	_, err := c.s.link.TryWrite(p)
	return err != nil && !errors.Is(err, link.ErrInFlight)
}
