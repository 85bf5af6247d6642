//go:build amd64 || arm64

package faulttest

import (
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/l5net"
)

var (
	shmOrTCP      = []l5net.Transport{l5net.SHM, l5net.TCP}
	loopbackPeers = []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}
)

// A path is a way through set-up, and how it ends with no fault.
type path struct {
	name      string
	listens   []l5net.Transport
	declared  bool
	usesDir   bool // both ends have Config.Dir
	transport l5net.Transport
	reason    reason.Kind

	later bool // the ends have a peering already

	sameDialer bool // an earlier path has its dialer's steps
}

var (
	unixOrTCP = []l5net.Transport{l5net.Unix, l5net.TCP}
	anyLocal  = []l5net.Transport{l5net.SHM, l5net.Unix, l5net.TCP}
)

var paths = []path{
	{name: "knock", listens: shmOrTCP, transport: l5net.SHM},
	// A declared peer knocks if it can, and says hello if a fault took the door.
	{name: "declared-knock", listens: shmOrTCP, declared: true, transport: l5net.SHM, sameDialer: true},
	// With no door the hello and its answer go over TCP, where a stray byte
	// would reach the application. Only RDMA could upgrade this way.
	{name: "declared", listens: []l5net.Transport{l5net.TCP}, declared: true, transport: l5net.TCP, reason: reason.ErrDisabled},
	{name: "directory", listens: unixOrTCP, declared: true, usesDir: true, transport: l5net.Unix, reason: reason.ErrDisabled},
	{name: "announcement", listens: shmOrTCP, later: true, transport: l5net.SHM},
	{name: "resume", listens: shmOrTCP, declared: true, usesDir: true, later: true, transport: l5net.SHM},
}

// A setting is all that a table of steps depends on.
type setting struct {
	path
	atDialer, dialerFirst bool
}

func (s setting) String() string {
	end := map[bool]string{true: "dialer", false: "listener"}
	return fmt.Sprintf("%s/%s/%s-first", s.name, end[s.atDialer], end[s.dialerFirst])
}

type fault struct {
	name   string
	inject func(*trial) unix.Errno
	errno  bool

	// mayFail reports whether the fault may leave the dialer with no working
	// connection. No fault may cause a wrong byte, a hang or a leak.
	mayFail func(*trial, Result) bool
}

func always(*trial, Result) bool { return true }
func never(*trial, Result) bool  { return false }

func failing(errno unix.Errno) fault {
	return fault{unix.ErrnoName(errno), func(*trial) unix.Errno { return errno }, true, always}
}

// Stopping comes first, so that the others run while those trials wait.
var faults = []fault{
	{name: "stop", inject: (*trial).stop, mayFail: never},
	{name: "kill", inject: (*trial).kill, mayFail: always},
	{name: "cancel-or-close", inject: (*trial).interrupt, mayFail: func(r *trial, got Result) bool { return got.Canceled || !r.atDialer }},
	failing(unix.EMFILE),
	failing(unix.ENOMEM),
	failing(unix.EPERM),
}

// unfailing lists the calls that get no errno. A close frees its descriptor
// whatever it returns. Package net takes a failed getpeername for a connect
// still under way, and then waits for good, with or without l5net.
var unfailing = []call{unix.SYS_CLOSE, unix.SYS_GETPEERNAME}

// record returns the steps of a run with no fault.
func record(t *testing.T, s setting) []step {
	result, steps := newTrial(t, s).run(fault{}, step{})
	require.Equal(t, Result{Transport: s.transport, Reason: s.reason}, result, "%v", s)
	require.NotEmpty(t, steps)
	t.Logf("%v has %d steps: %v", s, len(steps), steps)
	return steps
}

func TestEachFaultAtEachStep(t *testing.T) {
	t.Cleanup(endIdle)
	var settings []setting
	var tables [][]step
	for _, p := range paths {
		for _, s := range []setting{{p, true, true}, {p, true, false}, {p, false, true}, {p, false, false}} {
			if s.atDialer && p.sameDialer {
				continue
			}
			settings, tables = append(settings, s), append(tables, record(t, s))
		}
	}

	// These mostly wait, so they are not held to the -parallel flag.
	var trials sync.WaitGroup
	var ran, reached atomic.Int64
	for k, f := range faults {
		for i, s := range settings {
			for _, at := range tables[i] {
				// A step that both speaking orders have gets each fault in one of them.
				inOtherOrder := (k+int(at.call)+at.nth+i)%2 == 0 && slices.Contains(tables[i^1], at)
				if inOtherOrder || f.errno && slices.Contains(unfailing, at.call) {
					continue
				}
				acquireTurn()
				trials.Go(func() {
					defer releaseTurn()
					t.Run(fmt.Sprintf("%v/%s/%v", s, f.name, at), func(t *testing.T) {
						r := newTrial(t, s)
						w := &r.victim.watch
						r.run(f, at)
						if ran.Add(1); w.reached() {
							reached.Add(1)
						}
					})
				})
			}
		}
	}
	trials.Wait()
	// Timing decides whether a read finds nothing first, so a few steps can be missing.
	t.Logf("%d of %d trials reached their step", reached.Load(), ran.Load())
	require.GreaterOrEqual(t, reached.Load(), ran.Load()/2)
}
