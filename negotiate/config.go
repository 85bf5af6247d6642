package negotiate

import (
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"slices"
	"time"

	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/link"
)

// Config holds l5net's own settings. Package l5net documents them in full.
type Config struct {
	Transports   []link.Transport // those allowed, best first; without TCP, strict
	Peers        []netip.Prefix   // where every dialer and listener uses l5net
	Dir          string           // a directory that containers on one host share
	RDMADevices  []string         // devices and their ports to use, or with "^" to avoid
	RDMATOS      int              // the type of service of RDMA packets
	RDMAPipeline bool             // Write on RDMA does not wait for the peer's device
	Spin         time.Duration    // how long a call may poll before it sleeps; negative for never
	BufferBudget int64            // the most bytes that the whole process buffers; negative withdraws an earlier value
	Logger       *slog.Logger     // gets each connection's outcome, at debug level
	OnOutcome    func(Outcome)    // is called with each connection's outcome
}

const (
	allowedTransports = "a list of shm, unix, rdma and tcp"
	allowedPeers      = "a list of IP addresses and prefixes, such as 10.0.0.0/8 or fd00::1"
)

var defaultTransports = []link.Transport{link.SHM, link.Unix, link.RDMA, link.TCP}

// setBudget applies the one setting that belongs to the process, not to a connection.
func (c Config) setBudget() error {
	if c.BufferBudget != 0 {
		budget.ByProgram.Set(max(c.BufferBudget, 0))
		return nil
	}
	bytes, err := envBytes("L5NET_BUFFER_BUDGET")
	if err == nil {
		budget.ByEnvironment.Set(bytes)
	}
	return err
}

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
			c.Logger = debugLogger()
		}
	}
	return c, err
}

func debugLogger() *slog.Logger {
	return slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelDebug}))
}
