package negotiate

import (
	"cmp"
	"fmt"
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
	if disabledByEnvironment() {
		return c.offPlan(errDisableSet), nil
	}
	p, err := c.plan() // even while it is switched off: a listener may outlast that
	switch {
	case err == nil:
		return p, nil
	case new(handshake.Config).SwitchedOff() != nil:
		return c.offPlan(reason.ErrDisabled.Because(fmt.Errorf("l5net was switched off, and a setting is invalid: %w", err))), nil
	}
	return nil, err
}

func (c Config) callsBack() bool { return c.Logger != nil || c.OnOutcome != nil }

// unmapped returns prefixes with IPv4 in its own form, in which addresses are compared.
func unmapped(prefixes []netip.Prefix) (all []netip.Prefix) {
	for _, prefix := range prefixes {
		if ip := prefix.Addr(); ip.Is4In6() && prefix.Bits() >= 96 {
			prefix = netip.PrefixFrom(ip.Unmap(), prefix.Bits()-96)
		}
		all = append(all, prefix)
	}
	return all
}

func (c Config) plan() (*plan, error) {
	callsBack := c.callsBack() // the default logger is ours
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
	p.config.Peers = unmapped(c.Peers)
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

func (p *plan) Obstacle() error             { return cmp.Or(p.config.SwitchedOff(), p.obstacle) }
func (p *plan) Discovery() *discover.Config { return &p.config }
func (p *plan) CallsBack() bool             { return p.callsBack }
