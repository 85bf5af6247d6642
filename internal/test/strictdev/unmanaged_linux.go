package strictdev

import (
	"fmt"
	"net/netip"
	"slices"
	"syscall"

	"github.com/l5net/l5/internal/rdma"
)

// Queue numbers and sequence numbers have 24 bits. Queues 0 and 1 are the device's.
const firstNumber, maxNumber = 2, 1<<24 - 1

type queueName struct {
	port   netip.Addr
	number uint32
}

// enrol gives q its device's lowest free number, and a sequence of its own.
func (q *queue) enrol() {
	f, name := q.f, queueName{q.id.port, firstNumber}
	for f.numbers[name] != nil {
		name.number++
	}
	const stride = 0x9e3779 // odd, so sequences repeat only after all are used
	f.lastSequence = (f.lastSequence + stride) & maxNumber
	f.numbers[name], q.number, q.sequence = q, name.number, f.lastSequence
}

func (i *id) Attach(p rdma.Port) error {
	f := i.f
	f.lockFor(Attach)
	defer f.mu.Unlock()
	if err := i.begin(Attach, i.manager.unmanaged && i.state == idle && !f.options.IWARP); err != nil {
		return err
	}
	for _, a := range f.options.Addresses {
		own := f.portAt(a)
		if own.Device != p.Device || own.Number != p.Number || f.faults.absent[a.Addr()] {
			continue
		}
		if own.GIDIndex != p.GIDIndex {
			return f.violate(Misuse, "Attach has a wrong GID index")
		}
		i.state = attached
		i.putOn(a.Addr())
		return nil
	}
	return syscall.ENODEV
}

func (i *id) Pair() rdma.Pair {
	f := i.f
	f.mu.Lock()
	defer f.mu.Unlock()
	if i.alive(f, "Pair") != nil {
		return rdma.Pair{}
	}
	if !i.manager.unmanaged || i.queue == nil {
		_ = f.violate(Misuse, "Pair needs an unmanaged id with a queue")
		return rdma.Pair{}
	}
	return i.queue.pair()
}

func (q *queue) pair() rdma.Pair {
	p := rdma.Pair{Number: q.number, Sequence: q.sequence, GID: q.id.port.As16(), MTU: 1024, Shared: q.shares()}
	if o := &q.f.options; o.NoAddress {
		p.LID = 1 + uint16(slices.IndexFunc(o.Addresses, func(a netip.Prefix) bool { return a.Addr() == q.id.port }))
		p.GID, p.MTU = [16]byte{0xfe, 0x80, 14: byte(p.LID >> 8), 15: byte(p.LID)}, 4096
	}
	return p
}

func (i *id) Wire(peer rdma.Pair) error {
	f := i.f
	f.lockFor(Wire)
	defer f.mu.Unlock()
	if err := i.begin(Wire, i.state == attached && i.queue != nil); err != nil {
		return err
	}
	if i.queue.failed || !f.plausible(peer) {
		return syscall.EINVAL
	}
	i.state, i.joined, i.wiredTo = connected, true, peer
	// A wrong number may name a stranger's queue, which is the peer's fault. So
	// the rest is judged only once two queues name each other.
	if to := i.target(); to != nil && to != i.queue && to.id.target() == i.queue && i.agrees(to) && to.id.agrees(i.queue) {
		i.peer, to.id.peer = to.id, i
	}
	return nil
}

func (f *Fabric) plausible(p rdma.Pair) bool {
	const firstMulticastLID = 0xc000
	addressed := p.LID == 0 && p.GID != [16]byte{}
	if f.options.NoAddress {
		addressed = p.LID != 0 && p.LID < firstMulticastLID
	}
	return addressed && p.Number >= firstNumber && p.Number <= maxNumber && p.Sequence <= maxNumber &&
		slices.Contains([]uint16{256, 512, 1024, 2048, 4096}, p.MTU)
}

// target returns the queue that i is wired to, if there is one within reach.
func (i *id) target() *queue {
	o, to := &i.f.options, i.wiredTo
	for n, a := range o.Addresses {
		found := a.Addr().As16() == to.GID && a.Contains(i.port)
		if o.NoAddress {
			found = int(to.LID) == n+1
		}
		if found {
			return i.f.numbers[queueName{a.Addr(), to.Number}]
		}
	}
	return nil
}

func (i *id) agrees(to *queue) bool {
	ok := i.wiredTo.Sequence == to.sequence && i.wiredTo.Shared == to.shares()
	if !ok {
		_ = i.f.violate(WrongPair, fmt.Sprintf("%+v for %+v", i.wiredTo, to.pair()))
	}
	return ok
}
