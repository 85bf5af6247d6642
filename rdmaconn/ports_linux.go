package rdmaconn

import (
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/l5net/l5/internal/rdma"
	"github.com/l5net/l5/internal/verbs"
)

// portsMemory is how long a look at the host's devices is good for.
const portsMemory = 2 * time.Second

var seen struct {
	sync.Mutex
	provider rdma.Provider
	at       time.Time
	ports    []rdma.Port
	err      error
}

// hostPorts returns the provider and its ports, which the caller may reorder.
func hostPorts() (rdma.Provider, []rdma.Port, error) {
	p := rdma.Or(verbs.Provider())
	seen.Lock()
	defer seen.Unlock()
	if seen.provider != p || time.Since(seen.at) > portsMemory {
		seen.ports, seen.err = p.Ports()
		seen.provider, seen.at = p, time.Now()
	}
	return p, slices.Clone(seen.ports), seen.err
}

func forgetPorts() {
	seen.Lock()
	defer seen.Unlock()
	seen.provider = nil
}

func onSubnet(ports []rdma.Port, a netip.Addr) bool {
	return slices.ContainsFunc(ports, func(p rdma.Port) bool { return p.Address.Contains(a) })
}
