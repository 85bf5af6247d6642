package peering

import (
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/sys/sock"
)

const (
	// drainEvery is how many bytes may gather in the socket. Each makes an edge
	// whether or not earlier ones were read, and reading wakes the peer's netpoller
	// for nothing. But a full socket makes no edge, and the smallest buffer that the
	// kernel allows holds only a few more than this. Where only a byte into an empty
	// socket makes an edge, none may gather.
	drainEvery = 4

	// An honest ring follows data or room, so only a late one or two for each slot
	// come to nothing. More would let a peer keep a CPU busy, unseen by the application.
	maxIdleRings     = 256
	idleRingsPerSlot = 4
)

// A bell wakes all of a peering's sleepers through one socket. The peer marks each
// slot that it rings, and sends a byte only if this end is asleep:
//
//	leader                       peer
//	1. asleep = 1                1. set the slot's bit
//	2. take the bits             2. load asleep
//	3. its own is unset: sleep   3. set: clear it, and send a byte
//
// The first call to sleep is the leader. It waits at the socket, and wakes the
// followers whose bits it takes. As it leaves, it promotes the oldest of them. So no
// goroutine is kept, and a lone connection is woken by the netpoller itself.
type bell struct {
	socket      *sock.Unix
	raw         syscall.RawConn
	own, peers  *inbox
	send, check func(fd uintptr) // bound once

	dead    atomic.Bool // the peer's end is closed, or it has flooded ours
	flooded atomic.Bool // stored before dead

	idle atomic.Uint32 // rings since a byte last moved
	_    [64]byte      // every read and write loads those

	mu          sync.Mutex
	slots       []*Slot  // by index; a change needs Peering.mu too
	leader      *sleeper // &followers while the handshake has the socket
	followers   sleeper  // the head of a circular list
	interrupted bool     // the socket's deadline has been set
	undrained   int      // the leader's: bytes that it has asked for since the last drain
}

func (b *bell) init(socket *sock.Unix, own, peers *inbox) {
	b.socket, b.own, b.peers = socket, own, peers
	b.raw, _ = socket.SyscallConn()
	b.leader, b.followers.prev, b.followers.next = &b.followers, &b.followers, &b.followers
	b.send = func(fd uintptr) {
		if errno := sock.SendByte(int(fd)); errno == unix.EPIPE || errno == unix.ECONNRESET {
			b.die()
		}
	}
	b.check = func(fd uintptr) {
		if sock.UnixHungUp(int(fd)) {
			b.die()
		}
	}
}

func (b *bell) takeOver() {
	b.socket.RefuseDescriptors()
	b.resign()
}

// close needs every sleeper to have left.
func (b *bell) close() {
	b.dead.Store(true)
	if b.leader != &b.followers {
		b.socket.Close()
	}
}

// slot needs Peering.mu or b.mu. It may return nil.
func (b *bell) slot(index int) *Slot {
	if index < len(b.slots) {
		return b.slots[index]
	}
	return nil
}

func (b *bell) add(s *Slot) {
	for i := range s.sleepers {
		s.sleepers[i].init(b)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.slots = append(b.slots, make([]*Slot, max(s.index+1-len(b.slots), 0))...)
	b.slots[s.index] = s
}

func (b *bell) ring(index int) {
	b.peers.rung.set(index)
	// A peering that was disowned has left its socket to another transport.
	if b.peers.asleep.Load() != 0 && b.peers.asleep.Swap(0) != 0 && !b.dead.Load() {
		_ = b.raw.Control(b.send)
	}
}

// moved only loads, on a busy peering.
func (b *bell) moved() {
	if b.idle.Load() != 0 {
		b.idle.Store(0)
	}
}

// probe notices a peer that died.
func (b *bell) probe() { _ = b.raw.Control(b.check) }

func (b *bell) die() {
	if b.dead.Swap(true) {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.followers.next != &b.followers {
		b.wake(b.followers.next)
	}
	if b.leader != nil && b.leader != &b.followers {
		b.interrupt(b.leader)
	}
}

// wake and interrupt need b.mu. Only the latter reaches the leader in its sleep.
func (b *bell) wake(s *sleeper) {
	if s.next != nil {
		s.unlist(false)
	} else {
		s.woken = true
	}
}

func (b *bell) interrupt(s *sleeper) {
	if b.wake(s); b.leader == s && !b.interrupted {
		b.interrupted = true
		_ = b.socket.SetReadDeadline(time.Unix(1, 0))
	}
}

// lead runs before the leader sleeps and after each edge, and reports whether its
// own wait is over.
func (b *bell) lead(fd uintptr) bool {
	if b.dispatch() {
		return true
	}
	if b.undrained++; b.undrained >= drainEvery {
		if b.undrained = 0; sock.Discard(int(fd)) {
			b.idle.Add(1)
		}
	} else if !sock.SignalsFully() {
		sock.Discard(int(fd)) // uncounted, so that a flood is the same everywhere
	}
	b.check(fd) // the netpoller forgets edges from before the wait
	b.own.asleep.Store(1)
	return b.dispatch()
}

// dispatch wakes the sleepers of each slot that was rung, and reports whether the
// leader is one.
func (b *bell) dispatch() bool {
	b.mu.Lock()
	if b.own.rung.summary.Load() != 0 {
		b.idle.Add(1)
		b.own.rung.each(take, func(index int) {
			if s := b.slot(index); s != nil {
				b.wake(&s.sleepers[0])
				b.wake(&s.sleepers[1])
			}
		})
	}
	woken, flooded := b.leader.woken, int(b.idle.Load()) > maxIdleRings+idleRingsPerSlot*len(b.slots)
	b.mu.Unlock()
	if flooded && !b.dead.Load() {
		b.flooded.Store(true)
		b.die()
	}
	return woken || flooded
}

// resign ends the caller's time as the leader.
func (b *bell) resign() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.interrupted {
		b.interrupted = false
		_ = b.socket.SetReadDeadline(time.Time{})
	}
	b.leader.woken = false
	if b.leader = nil; b.followers.next != &b.followers {
		b.leader = b.followers.next
		b.leader.unlist(true)
	}
}
