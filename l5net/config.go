package l5net

import "github.com/l5net/l5/negotiate"

// Config holds l5net's own settings, for a [Dialer] or a [ListenConfig]. A field
// left at its zero value takes its default from the environment variable that is
// named here, which is read at each Dial and Listen. The package comment lists the
// defaults. Its fields:
//
//	Transports []Transport  // L5NET_TRANSPORTS
//
// The allowed transports, best first. The dialer's order decides, and nothing after
// TCP is tried. A list without TCP is strict: a dial that cannot upgrade fails with
// the reason, and a listener drops such a connection and goes on accepting.
//
//	Peers []netip.Prefix  // L5NET_PEERS
//
// Addresses at which every dialer and listener uses l5net, as iWARP
// needs. Set it at both ends: a plain server there gets a hello in its stream, and a
// plain client waits for a server that speaks first.
//
//	Dir string  // L5NET_DIR
//
// A directory that containers on one host share. Through it, processes in different
// network namespaces find each other, and use shared memory. Plain peers notice nothing.
// Each may mount it at a path of its own.
//
//	RDMADevices []string  // L5NET_RDMA_DEVICES
//
// The devices ("mlx5_0") and device ports ("mlx5_0:1") to use, or with a leading "^"
// to avoid. A name that this host lacks is an error, unless it has no device at all.
//
//	RDMATOS int  // L5NET_RDMA_TOS
//
// The type of service of RDMA packets, from 1 to 255: four times the DSCP, plus the
// ECN bits. Lossless RoCE depends on it. A negative value leaves it to the system.
//
//	RDMAPipeline bool  // L5NET_RDMA_PIPELINE
//
// Makes Write on RDMA return once its bytes are queued, and not a round trip later, when
// the peer's device has them. Close and CloseWrite still lose nothing. An exit without
// them may lose the last writes, and the peer then sees a reset. Each end chooses for itself.
//
//	Spin time.Duration  // L5NET_SPIN
//
// How long a Read or Write may poll before it sleeps. Polling happens only while
// waits follow each other within twice this time, and can take a CPU for every four
// Ps. More buys latency for slower traffic, and a negative value turns it off.
//
//	BufferBudget int64  // L5NET_BUFFER_BUDGET
//
// How many bytes of memory the whole process's upgraded connections may use for
// unread data. As it fills, writers wait sooner, and then new connections stay on
// TCP. It holds from the Dial or Listen that is given it, until another sets it
// again. A negative value withdraws it.
//
//	Logger    *slog.Logger   // L5NET_DEBUG
//	OnOutcome func(Outcome)
//
// Each is told of every TCP connection's outcome before Dial or Accept returns it,
// the Logger at debug level. Calls can overlap, and a slow one delays its listener's
// other connections. One may close the listener, so Close does not wait for it. The
// Logger, or else slog's default, also gets a warning if the application uses an
// upgraded connection's file descriptor for data.
type Config = negotiate.Config
