package negotiate

import (
	"github.com/l5net/l5/internal/handshake"
	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/rdmaconn"
	"github.com/l5net/l5/shmconn"
	"github.com/l5net/l5/unixconn"
)

// drivers has a line for each transport.
var drivers = map[link.Transport]func(link.Options) link.Driver{
	link.SHM:  func(link.Options) link.Driver { return shmconn.Driver() },
	link.Unix: func(link.Options) link.Driver { return unixconn.Driver() },
	link.RDMA: rdmaconn.Driver,
}

func (p *plan) driver(t link.Transport) handshake.Driver {
	return drivers[t](p.options).(handshake.Driver)
}
