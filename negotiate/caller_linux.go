package negotiate

import (
	"time"

	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/handshake"
	"github.com/l5net/l5/internal/wire"
)

// A caller is one connection to the door. It counts in budget.Descriptors.
type caller struct {
	ch      *channel
	name    string // at which it called
	since   time.Time
	knock   wire.Knock // zero until it has been read
	relayed bool       // the knock is another host's, passed on by a sibling
}

func (c *caller) unread() bool { return !c.knock.Source.IsValid() }

func (c *caller) remote() bool {
	_, ok := c.ch.side.(handshake.Remote)
	return ok
}

// dismiss hangs up, after a decline if there is a reason.
func (c *caller) dismiss(reason error) {
	if reason != nil {
		_ = c.ch.excuse(wire.KindDecline, reason)
	}
	c.ch.close()
	budget.Descriptors.Add(-1)
}

func dismissAll(callers *[]*caller, reason error) {
	for _, c := range *callers {
		c.dismiss(reason)
	}
	*callers = nil
}
