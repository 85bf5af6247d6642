package negotiate

import (
	"log/slog"
	"net/netip"
	"slices"
	"time"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/setup"
)

// Plan checks c and fills in its defaults, for packages dialer and listener.
func Plan(c Config) (setup.Plan, error) {
	c, err := c.withDefaults()
	if err != nil {
		return nil, err
	}
	p := &plan{logger: c.Logger, onOutcome: c.OnOutcome, dir: c.Dir, spin: c.Spin, choices: &choices{strict: true}}
	for _, prefix := range c.Peers {
		// Addresses are compared with IPv4 in its own form.
		if ip := prefix.Addr(); ip.Is4In6() && prefix.Bits() >= 96 {
			prefix = netip.PrefixFrom(ip.Unmap(), prefix.Bits()-96)
		}
		p.peers = append(p.peers, prefix)
	}
	if p.options, err = c.options(); err != nil {
		return nil, err
	}
	wanted := c.Transports
	if i := slices.Index(wanted, link.TCP); i >= 0 {
		p.strict, wanted = false, wanted[:i]
	}
	for _, t := range wanted {
		if drivers[t] != nil && !slices.Contains(p.faster, t) {
			p.faster = append(p.faster, t)
		}
	}
	switch {
	case len(wanted) == 0:
		p.obstacle = reason.ErrDisabled.With("tcp is the first allowed transport")
	case len(p.faster) == 0:
		p.obstacle = reason.ErrUnsupported.With("upgrades need Linux")
	}
	return p, nil
}

// choices is the part of a plan that an Info keeps. It must not lead to the
// application's own values, which may hold the connection.
type choices struct {
	faster   []link.Transport // allowed, present in this build, and ahead of TCP
	strict   bool
	obstacle error
}

// plan implements setup.Plan.
type plan struct {
	*choices
	options   link.Options
	peers     []netip.Prefix
	dir       string
	spin      time.Duration
	logger    *slog.Logger  // may be nil
	onOutcome func(Outcome) // may be nil
}

func (p *plan) Obstacle() error { return p.obstacle }

func (p *plan) CallsBack() bool { return p.logger != nil || p.onOutcome != nil }
