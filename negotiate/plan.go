package negotiate

import (
	"log/slog"
	"net/netip"
	"slices"

	"github.com/l5net/l5/internal/discover"
	"github.com/l5net/l5/internal/handshake"
	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/nethook"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/setup"
)

// Plan is not for programs. It checks c and fills in its defaults, for packages
// dialer and listener.
func Plan(c Config) (setup.Plan, error) {
	callsBack := c.Logger != nil || c.OnOutcome != nil // the default logger is ours
	c, err := c.withDefaults()
	if err != nil {
		return nil, err
	}
	options, err := c.options()
	if err != nil {
		return nil, err
	}
	if err := c.setBudget(); err != nil {
		return nil, err
	}
	p := &plan{logger: c.Logger, onOutcome: c.OnOutcome, callsBack: callsBack, choices: &choices{strict: true}}
	for _, prefix := range c.Peers {
		// Addresses are compared with IPv4 in its own form.
		if ip := prefix.Addr(); ip.Is4In6() && prefix.Bits() >= 96 {
			prefix = netip.PrefixFrom(ip.Unmap(), prefix.Bits()-96)
		}
		p.config.Peers = append(p.config.Peers, prefix)
	}
	wanted, all := c.Transports, drivers(options)
	if i := slices.Index(wanted, link.TCP); i >= 0 {
		p.strict, wanted = false, wanted[:i]
	}
	p.config.Drivers = make([]handshake.Driver, 0, len(all))
	for _, t := range wanted {
		for _, d := range all {
			if d.Traits().Transport == t && p.faster[t].Transport != t {
				p.faster[t], p.config.Drivers = d.Traits(), append(p.config.Drivers, d.(handshake.Driver))
			}
		}
	}
	switch {
	case len(wanted) == 0:
		p.obstacle = reason.ErrDisabled.With("tcp is the first allowed transport" + nethook.WhyTCP)
	case len(p.config.Drivers) == 0:
		p.obstacle = reason.ErrUnsupported.With("upgrades need Linux")
	}
	p.config.Dir, p.config.Spin, p.config.Strict, p.config.Obstacle = c.Dir, c.Spin, p.strict, p.obstacle
	return p, nil
}

// choices is the part of a plan that an Info keeps.
type choices struct {
	faster   [link.Transports]link.Traits // of those allowed ahead of TCP and present in this build
	strict   bool
	obstacle error
}

// plan implements setup.Plan.
type plan struct {
	*choices
	config    discover.Config
	logger    *slog.Logger  // may be nil
	onOutcome func(Outcome) // may be nil
	callsBack bool
}

func (p *plan) Obstacle() error             { return p.obstacle }
func (p *plan) Discovery() *discover.Config { return &p.config }
func (p *plan) CallsBack() bool             { return p.callsBack }
