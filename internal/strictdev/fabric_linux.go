package strictdev

import (
	"net/netip"
	"sync"
	"time"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/rdma"
)

// Options describe a Fabric. The zero value is RoCE with no inline data.
type Options struct {
	Inline int // the longest inline send
	IWARP  bool

	// Addresses has one entry for each device. The default is 127.0.0.1/8.
	Addresses []netip.Prefix

	// BlackHole drops messages of FullSize bytes or more, and so holds up all
	// that follow. The sender's device gives up at once if Impatient is set,
	// and otherwise never.
	BlackHole, Impatient bool
}

// FullSize is the size from which a black hole drops messages.
const FullSize = 4096

// Counters are totals over a whole Fabric.
type Counters struct {
	Exchanges        int
	PostingExchanges int // those with at least one send
	Sends            int // work requests, fences included
	Signalled        int
	Inlined          int
	Fences           int
	Receives         int
	Events           int // of completion queues
}

// A Fabric is a set of devices and the network between them. It implements
// rdma.Provider.
type Fabric struct {
	options Options

	// mu guards the fabric and every object made from it.
	mu      sync.Mutex
	changed sync.Cond // an event was acknowledged, an object went, or the wire came to rest

	managers  map[*manager]bool
	domains   map[*domain]bool
	ids       map[*id]bool
	queues    map[*queue]bool
	listeners map[netip.AddrPort]*id
	lastPort  uint16
	graves    fifo[[]byte] // the memory of the queues destroyed last

	wire   wire
	faults faults

	counters   Counters
	violations []Violation
}

// New returns a fabric with nothing open.
func New(o Options) *Fabric {
	if o.Addresses == nil {
		o.Addresses = []netip.Prefix{netip.MustParsePrefix("127.0.0.1/8")}
	}
	f := &Fabric{
		options: o, lastPort: 20000,
		managers: map[*manager]bool{}, domains: map[*domain]bool{}, ids: map[*id]bool{}, queues: map[*queue]bool{},
		listeners: map[netip.AddrPort]*id{},
		faults:    faults{hosts: map[netip.Addr]Host{}},
	}
	f.changed.L, f.wire.run = &f.mu, f.carry
	return f
}

// Ports implements rdma.Provider.
func (f *Fabric) Ports() ([]rdma.Port, error) {
	f.lockFor(Ports)
	defer f.mu.Unlock()
	if err := f.call(Ports); err != nil {
		return nil, link.ErrNoDevice.Because(err)
	}
	if f.faults.down || len(f.options.Addresses) == 0 {
		return nil, link.ErrNoDevice.With("no port is active")
	}
	var ports []rdma.Port
	for _, a := range f.options.Addresses {
		const loopback = 1
		ports = append(ports, rdma.Port{Device: f.deviceAt(a.Addr()).Name, Interface: loopback, Address: a, IWARP: f.options.IWARP})
	}
	return ports, nil
}

func (f *Fabric) deviceAt(a netip.Addr) rdma.Device {
	return rdma.Device{Name: "strict-" + a.String(), Port: 1, IWARP: f.options.IWARP}
}

// Counters returns the totals so far.
func (f *Fabric) Counters() Counters {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.counters
}

// Since returns what has been counted after earlier was taken.
func (c Counters) Since(earlier Counters) Counters {
	return Counters{
		c.Exchanges - earlier.Exchanges, c.PostingExchanges - earlier.PostingExchanges,
		c.Sends - earlier.Sends, c.Signalled - earlier.Signalled, c.Inlined - earlier.Inlined,
		c.Fences - earlier.Fences, c.Receives - earlier.Receives, c.Events - earlier.Events,
	}
}

// await waits, with f.mu released, until cond holds or patience runs out.
func (f *Fabric) await(patience time.Duration, cond func() bool) bool {
	if cond() {
		return true
	}
	expired := false
	timer := time.AfterFunc(patience, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		expired = true
		f.changed.Broadcast()
	})
	defer timer.Stop()
	for !cond() && !expired {
		f.changed.Wait()
	}
	return cond()
}
