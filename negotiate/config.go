package negotiate

import (
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"slices"
	"time"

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

	// Dir is a directory that containers on one host share. Declared peers in
	// different network namespaces meet there, and can then use shared memory.
	// Each end may have it mounted at a path of its own.
	//
	// The default is L5NET_DIR, or else none.
	Dir string

	// RDMADevices limits RDMA to some devices and ports. An item is a device,
	// as "mlx5_0", or one port, as "mlx5_0:1". With a leading "^" it excludes
	// instead. A name that this host does not have is an error, unless it has
	// no device at all.
	//
	// The default is L5NET_RDMA_DEVICES, or else all.
	RDMADevices []string

	// RDMATOS is the type of service of RDMA packets, from 1 to 255: four times
	// the DSCP, plus the ECN bits. Lossless RoCE depends on it. A negative
	// value leaves it to the system.
	//
	// The default is L5NET_RDMA_TOS, or else the system's.
	RDMATOS int

	// Spin is how long a Read or Write may poll before it sleeps. Polling
	// happens only while waits follow each other within twice this time, and
	// can take a whole CPU. More buys latency for slower traffic, and a
	// negative value turns polling off.
	//
	// The default is L5NET_SPIN, or else 100 µs.
	Spin time.Duration

	// Logger gets one record, at debug level, for each connection's outcome.
	// It gets a warning if the application uses the descriptor of an upgraded
	// connection for data; with no Logger, slog's default gets that.
	//
	// The default is standard error if L5NET_DEBUG is on, or else no log.
	Logger *slog.Logger

	// OnOutcome, if set, is called once for each TCP connection, before Dial
	// or Accept returns it. Calls can overlap, and a slow one delays its
	// listener's other connections. It may close the listener, and so Close
	// does not wait for it.
	OnOutcome func(Outcome)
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
	if c.Dir == "" {
		if c.Dir, err = envDir("L5NET_DIR"); err != nil {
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
