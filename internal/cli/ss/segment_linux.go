package ss

import (
	"fmt"

	"github.com/l5net/l5/internal/ledger"
	"github.com/l5net/l5/internal/peering"
	"github.com/l5net/l5/internal/sys/memfd"
)

// A segmentCache keeps the last peering's file open, since connections tend to share one. The
// ledger is read before any is opened, so a file is that of each entry that is still current.
type segmentCache struct {
	memfds  memfdDevice
	process *process
	fd      int
	file    *memfdFile // nil for none
}

func (c *segmentCache) queues(path ledger.Path) (recv, send *uint64, err error) {
	if c.file == nil || c.fd != path.FD {
		c.close()
		if c.file, err = c.memfds.open(c.process, path.FD, memfd.Name); err != nil {
			return nil, nil, fmt.Errorf("its shared memory could not be opened: %w", err)
		}
		c.fd = path.FD
	}
	incoming, outgoing, err := peering.Unread(c.file, c.file.size, path)
	if err != nil {
		return nil, nil, fmt.Errorf("in its shared memory: %w", err)
	}
	return &incoming, &outgoing, nil
}

func (c *segmentCache) close() {
	if c.file != nil {
		c.file.close()
		c.file = nil
	}
}
