package bench

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"time"

	"github.com/l5net/l5/l5net"
)

// A Transport is one way to connect that a run can measure.
type Transport struct {
	// Listen listens on host, at an address of its own choice.
	Listen func(host string) (net.Listener, error)
	Dial   func(address string) (net.Conn, error)

	// withFallback is the same transport with TCP allowed too. Only those that
	// upgrade have one.
	withFallback *Transport
}

func (t Transport) upgrades() bool { return t.withFallback != nil }

// lenient returns t, changed so that a fallback is no error.
func (t Transport) lenient() Transport { return *cmp.Or(t.withFallback, &t) }

// Transports has the baselines, and l5net held to each of its transports.
var Transports = map[string]Transport{
	"tcp": {Listen: listenTCP, Dial: dialTCP},
	"unix": {
		Listen: listenUnix,
		Dial:   func(address string) (net.Conn, error) { return net.Dial("unix", address) },
	},
	"floor":      {Listen: listenFloor, Dial: dialFloor},
	"shm":        upgraded(l5net.SHM, 0),
	"shm-nospin": upgraded(l5net.SHM, -1),
	"rdma":       upgraded(l5net.RDMA, 0),

	// l5net at one end only, to show what it costs a connection that it cannot help.
	"plain-server": {Listen: listenTCP, Dial: func(address string) (net.Conn, error) {
		c, err := l5net.Dial("tcp", address)
		return expect(l5net.TCP, c, err)
	}},
	"plain-client": {Dial: dialTCP, Listen: func(host string) (net.Listener, error) {
		return l5net.Listen("tcp", net.JoinHostPort(host, "0"))
	}},
}

func listenTCP(host string) (net.Listener, error) {
	return net.Listen("tcp", net.JoinHostPort(host, "0"))
}

func dialTCP(address string) (net.Conn, error) { return net.Dial("tcp", address) }

func listenUnix(string) (net.Listener, error) { return net.Listen("unix", "@l5-bench-"+rand.Text()) }

// upgraded is strict at both ends, so a fallback fails the dial. Both ends get spin
// as their Config.Spin.
func upgraded(t l5net.Transport, spin time.Duration) Transport {
	strict := configured(l5net.Config{Transports: []l5net.Transport{t}, Spin: spin})
	lenient := configured(l5net.Config{Transports: []l5net.Transport{t, l5net.TCP}, Spin: spin})
	lenient.withFallback = &lenient
	return Transport{
		Listen: strict.Listen,
		Dial: func(address string) (net.Conn, error) {
			c, err := strict.Dial(address)
			return expect(t, c, err)
		},
		withFallback: &lenient,
	}
}

// configured is l5net with config at both ends.
func configured(config l5net.Config) Transport {
	return Transport{
		Listen: func(host string) (net.Listener, error) {
			lc := l5net.ListenConfig{Config: config}
			return lc.Listen(context.Background(), "tcp", net.JoinHostPort(host, "0"))
		},
		Dial: func(address string) (net.Conn, error) {
			d := l5net.Dialer{Config: config}
			return d.Dial("tcp", address)
		},
	}
}

// expect passes on the result of a dial, if its connection is on t.
func expect(t l5net.Transport, c net.Conn, err error) (net.Conn, error) {
	if err != nil {
		return nil, err
	}
	if got := l5net.Inspect(c).Transport; got != t {
		c.Close()
		return nil, fmt.Errorf("the connection is on %v, not %v", got, t)
	}
	return c, nil
}
