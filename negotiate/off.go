package negotiate

import (
	"net/netip"
	"slices"

	"github.com/l5net/l5/internal/reason"
)

var errDisableSet = reason.ErrDisabled.With("l5net is switched off by L5NET_DISABLE")

// disabledByEnvironment takes any value but a plain no for a yes. Whoever mistypes it
// in an incident wants l5net off, and must not get failing dials.
func disabledByEnvironment() bool {
	on, is := switchOf("L5NET_DISABLE")
	return on || !is
}

// offPlan returns a plan that stays on TCP for good, and so cannot fail. Of c's
// settings, it keeps those that are valid and serve to tell others why.
func (c Config) offPlan(why error) *plan {
	p := &plan{logger: c.Logger, onOutcome: c.OnOutcome, callsBack: c.callsBack(), choices: &choices{obstacle: why}}
	if on, _ := switchOf("L5NET_DEBUG"); on && p.logger == nil {
		p.logger = debugLogger()
	}
	if len(c.Peers) == 0 {
		c.Peers, _ = envPeers("L5NET_PEERS")
	}
	if c.Dir == "" {
		c.Dir, _ = envDir("L5NET_DIR")
	}
	p.config.Peers = slices.DeleteFunc(unmapped(c.Peers), func(p netip.Prefix) bool { return !p.IsValid() })
	p.config.Dir, p.config.Spin, p.config.Obstacle, p.config.Off = c.Dir, -1, why, why
	return p
}
