package negotiate

import (
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/l5net/l5/internal/link"
)

// Config holds l5net's own settings. A field left at its zero value takes its
// default from an environment variable, which is read at each Dial and Listen.
type Config struct {
	// Transports lists the allowed transports, best first. The dialer's order
	// decides. TCP always works, so nothing after it is tried, and TCP alone
	// turns upgrades off.
	//
	// A list without TCP is strict: a dial that cannot upgrade fails with the
	// reason, and a listener drops such a connection and goes on accepting.
	//
	// The default is L5NET_TRANSPORTS, or else "shm,unix,rdma,tcp".
	Transports []link.Transport

	// Peers lists the addresses at which every dialer and listener uses l5net.
	// Connections with those shake hands without a knock, which iWARP needs.
	// Set it at both ends: a plain server at such an address gets a hello in
	// its stream, and a plain client waits half a second for a server that
	// speaks first.
	//
	// The default is L5NET_PEERS, or else none.
	Peers []netip.Prefix

	// Spin is how long a Read or Write may poll before it sleeps. Polling
	// happens only while waits follow each other within twice this time, and
	// can take a whole CPU. More buys latency for slower traffic, and a
	// negative value turns polling off.
	//
	// The default is L5NET_SPIN, or else 100 µs.
	Spin time.Duration

	// Logger gets one record, at debug level, for each connection's outcome.
	//
	// The default is standard error if L5NET_DEBUG is on, or else no log.
	Logger *slog.Logger
}

const (
	allowedTransports = "a list of shm, unix, rdma and tcp"
	allowedPeers      = "a list of IP addresses and prefixes, such as 10.0.0.0/8 or fd00::1"
)

var defaultTransports = []link.Transport{link.SHM, link.Unix, link.RDMA, link.TCP}

// withDefaults checks c and fills in its zero fields.
func (c Config) withDefaults() (Config, error) {
	for _, t := range c.Transports {
		if _, ok := link.ParseTransport(t.String()); !ok {
			return c, fmt.Errorf("l5net: Config.Transports holds %v; allowed: %s", t, allowedTransports)
		}
	}
	var err error
	if len(c.Transports) == 0 {
		if c.Transports, err = envTransports("L5NET_TRANSPORTS"); err != nil {
			return c, err
		}
	}
	if i := slices.IndexFunc(c.Peers, func(p netip.Prefix) bool { return !p.IsValid() }); i >= 0 {
		return c, fmt.Errorf("l5net: Config.Peers[%d] is not valid; allowed: %s", i, allowedPeers)
	}
	if len(c.Peers) == 0 {
		if c.Peers, err = envPeers("L5NET_PEERS"); err != nil {
			return c, err
		}
	}
	if c.Spin == 0 {
		if c.Spin, err = envSpin("L5NET_SPIN"); err != nil {
			return c, err
		}
	}
	if c.Logger == nil {
		var debug bool
		if debug, err = envSwitch("L5NET_DEBUG"); debug {
			c.Logger = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelDebug}))
		}
	}
	return c, err
}

// items splits a variable's value as people type it. Quotes reach the process
// from some environment files, and mean nothing here.
func items(name string) []string {
	return strings.FieldsFunc(strings.ToLower(os.Getenv(name)), func(r rune) bool {
		return r == ',' || r == '"' || r == '\'' || unicode.IsSpace(r)
	})
}

func badVariable(name, problem, allowed string) error {
	return fmt.Errorf("l5net: %s=%q: %s; allowed: %s", name, os.Getenv(name), problem, allowed)
}

func envTransports(name string) ([]link.Transport, error) {
	var list []link.Transport
	for _, item := range items(name) {
		t, ok := link.ParseTransport(item)
		if !ok {
			return nil, badVariable(name, fmt.Sprintf("%q is not a transport", item), allowedTransports)
		}
		list = append(list, t)
	}
	if list == nil {
		list = defaultTransports
	}
	return list, nil
}

func envPeers(name string) ([]netip.Prefix, error) {
	var list []netip.Prefix
	for _, item := range items(name) {
		bare := strings.NewReplacer("[", "", "]", "").Replace(item)
		prefix, err := netip.ParsePrefix(bare)
		if ip, ipErr := netip.ParseAddr(bare); ipErr == nil {
			prefix, err = ip.Prefix(ip.BitLen())
		}
		if err != nil {
			return nil, badVariable(name, fmt.Sprintf("%q is not an address or a prefix", item), allowedPeers)
		}
		list = append(list, prefix)
	}
	return list, nil
}

func envSpin(name string) (time.Duration, error) {
	text := strings.Join(items(name), "")
	d, err := time.ParseDuration(text)
	on, switchErr := envSwitch(name)
	switch {
	case text == "" || on:
		return 0, nil
	case d > 0:
		return d, nil
	case err == nil || switchErr == nil:
		return -1, nil
	}
	return 0, badVariable(name, "it is not a duration", "a duration such as 500us or 2ms, on, or off")
}

func envSwitch(name string) (bool, error) {
	switch strings.Join(items(name), " ") {
	case "1", "true", "on", "yes":
		return true, nil
	case "", "0", "false", "off", "no":
		return false, nil
	}
	return false, badVariable(name, "it is neither on nor off", "1, true, on, yes, 0, false, off or no")
}
