package negotiate

import (
	"slices"
	"time"

	"github.com/l5net/l5/internal/wire"
)

// dismissals remembers why a door sent knocks away. Their connections still
// come, and would otherwise pass for those of plain clients. They decide only
// the reason, never the transport.
type dismissals []dismissal

type dismissal struct {
	knock  wire.Knock // zero if it had not been read
	reason error
	at     time.Time
}

func (d *dismissals) add(knock wire.Knock, reason error) {
	if len(*d) >= maxKnocks {
		*d = (*d)[1:]
	}
	*d = append(*d, dismissal{knock, reason, time.Now()})
}

// take returns the reason for the connection that knock describes, or nil. With
// no exact match, a knock that was never read is the best guess for a dialer on
// this host.
func (d *dismissals) take(knock wire.Knock) error {
	*d = slices.DeleteFunc(*d, func(e dismissal) bool { return time.Since(e.at) > listenerTimeout })
	i := slices.IndexFunc(*d, func(e dismissal) bool { return e.knock == knock })
	if source := knock.Source.Addr(); i < 0 && (source.IsLoopback() || source == knock.Target.Addr()) {
		i = slices.IndexFunc(*d, func(e dismissal) bool { return e.knock == wire.Knock{} })
	}
	if i < 0 {
		return nil
	}
	reason := (*d)[i].reason
	*d = slices.Delete(*d, i, i+1)
	return reason
}
