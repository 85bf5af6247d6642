package l5net

import "github.com/l5net/l5/negotiate"

// Config holds l5net's own settings, for a [Dialer] or a [ListenConfig]. A field
// left at its zero value takes its default from the environment variable that is
// named here, which is read at each Dial and Listen. Its fields:
//
//	Transports []Transport  // L5NET_TRANSPORTS
//
// The allowed transports, best first. The dialer's order decides, and nothing after
// TCP is tried. A list without TCP is strict: a dial that cannot upgrade fails with
// the reason, and a listener drops such a connection and goes on accepting.
//
//	Peers []netip.Prefix  // L5NET_PEERS
//
// Addresses at which every dialer and listener uses l5net, as iWARP and containers
// need. Set it at both ends: a plain server there gets a hello in its stream, and a
// plain client waits for a server that speaks first.
//
//	Dir string  // L5NET_DIR
//
// A directory that containers on one host share. Through it, Peers in different
// network namespaces can use shared memory.
//
//	RDMADevices []string  // L5NET_RDMA_DEVICES
//	RDMATOS     int       // L5NET_RDMA_TOS
//
// The devices ("mlx5_0") and device ports ("mlx5_0:1") to use, or with a leading "^"
// to avoid; and the type of service of RDMA packets, from 1 to 255, or negative for
// the system's.
//
//	Spin time.Duration  // L5NET_SPIN
//
// How long a Read or Write may poll before it sleeps. A negative value turns polling off.
//
//	Logger    *slog.Logger   // L5NET_DEBUG
//	OnOutcome func(Outcome)
//
// Each is told of every TCP connection's outcome before Dial or Accept returns it,
// the Logger at debug level. Calls can overlap, and a slow one delays its listener.
type Config = negotiate.Config
