// Package l5 only carries the library's source into the command l5, which builds
// it into other programs. Import [github.com/l5net/l5/l5net].
package l5

import (
	"embed"

	"github.com/l5net/l5/internal/cli/gocmd"
)

// Only a package at the module's root can embed these.
//
//go:embed l5net dialer listener negotiate rdmaconn shmconn unixconn
//go:embed internal/budget internal/discover internal/expiring internal/handshake internal/ledger internal/link
//go:embed internal/nethook internal/peering internal/pool internal/rdma internal/reason internal/ring
//go:embed internal/setup internal/spin internal/stream internal/sys internal/wire
var source embed.FS

func init() { gocmd.Source = source }
