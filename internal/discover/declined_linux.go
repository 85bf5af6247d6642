package discover

import (
	"slices"
	"time"

	"github.com/l5net/l5/internal/handshake"
	"github.com/l5net/l5/internal/wire"
)

// declinedKnocks remembers why a door declined knocks. Their connections still
// come, and would otherwise pass for those of plain clients. It decides only
// the reason, never the transport.
type declinedKnocks []declinedKnock

type declinedKnock struct {
	addresses wire.Knock // zero if it had not been read
	why       error
	at        time.Time
}

func (d *declinedKnocks) add(addresses wire.Knock, why error) {
	if len(*d) >= maxKnocks {
		*d = (*d)[1:]
	}
	*d = append(*d, declinedKnock{addresses, why, time.Now()})
}

// take returns the reason for the connection with these addresses, or nil. With no
// exact match, a knock that was never read is the best guess for a dialer on this host.
func (d *declinedKnocks) take(addresses wire.Knock) error {
	*d = slices.DeleteFunc(*d, func(k declinedKnock) bool { return time.Since(k.at) > handshake.ServerTimeout })
	i := slices.IndexFunc(*d, func(k declinedKnock) bool { return k.addresses == addresses })
	if i < 0 && fromThisHost(addresses) {
		i = slices.IndexFunc(*d, func(k declinedKnock) bool { return k.addresses == wire.Knock{} })
	}
	if i < 0 {
		return nil
	}
	why := (*d)[i].why
	*d = slices.Delete(*d, i, i+1)
	return why
}
