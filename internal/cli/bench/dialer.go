package bench

import (
	"net"
	"sync/atomic"

	"github.com/l5net/l5/l5net"
)

// Upgrades counts the connections that were dialed on one of l5net's own
// transports. It stays zero on the others.
type Upgrades struct{ Tried, Succeeded int64 }

func (u Upgrades) plus(v Upgrades) Upgrades {
	return Upgrades{u.Tried + v.Tried, u.Succeeded + v.Succeeded}
}

// A dialer makes one run's connections, and counts how many of them upgrade.
type dialer struct {
	transport           Transport
	address             string
	upgraded, fallbacks atomic.Int64
}

func (d *dialer) dial() (net.Conn, error) {
	c, err := d.transport.Dial(d.address)
	switch {
	case err != nil || !d.transport.upgrades():
	case l5net.Inspect(c).Transport == l5net.TCP:
		d.fallbacks.Add(1)
	default:
		d.upgraded.Add(1)
	}
	return c, err
}

// counted passes on the result of a run, with the count of every dial so far.
func (d *dialer) counted(r Result, err error) (Result, error) {
	upgraded := d.upgraded.Load()
	r.Upgrades = Upgrades{Tried: upgraded + d.fallbacks.Load(), Succeeded: upgraded}
	return r, err
}

// checkUpgrade makes one strict dial before a run that allows fallbacks, so that a
// transport which cannot work here fails with its reason instead of measuring TCP.
func checkUpgrade(spec Spec, address string) error {
	t := Transports[spec.Transport]
	if !Workloads[spec.Workload].Redials || !t.upgrades() {
		return nil
	}
	c, err := t.Dial(address)
	if err != nil {
		return err
	}
	return c.Close()
}
