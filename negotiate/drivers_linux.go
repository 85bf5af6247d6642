package negotiate

import (
	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/rdmaconn"
	"github.com/l5net/l5/shmconn"
	"github.com/l5net/l5/unixconn"
)

// drivers returns one for each transport.
func drivers(o link.Options) []link.Driver {
	return []link.Driver{shmconn.Driver(), unixconn.Driver(), rdmaconn.Driver(o)}
}
