package shmconn

import (
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/sys/memfd"
	"github.com/l5net/l5/internal/sys/mono"
	"github.com/l5net/l5/internal/sys/sock"
)

// drainEvery is how many rings may gather in the socket. Each ring makes an
// edge whether or not earlier ones were read, and reading wakes the peer's
// netpoller for nothing. But a full socket makes no edge, and the smallest
// buffer that the kernel allows holds only a few more than this.
const drainEvery = 4

// maxIdleDrains is how many drains in a row may find rings while no byte moves.
// An honest ring follows data or room, so only a late one or two come to
// nothing. More would let a peer keep a CPU busy, unseen by the application.
const maxIdleDrains = 64

// bell is the Unix socket of a link. It implements link.Bell and ring.Host.
type bell struct {
	*sock.Unix
	fd   int
	dead atomic.Bool   // the peer's end is closed, or it has flooded ours
	arms atomic.Uint32 // rings asked for since the last drain

	idleDrains atomic.Uint32 // those that found rings since a byte last moved
	flooded    atomic.Bool   // stored before dead
}

func (b *bell) Ring() {
	if errno := sock.SendByte(b.fd); errno == unix.EPIPE || errno == unix.ECONNRESET {
		b.dead.Store(true)
	}
}

func (*bell) Free(pages []byte) { memfd.Free(pages) }

func (b *bell) Wait(done func(uintptr) bool) {
	raw, _ := b.SyscallConn()
	_ = raw.Read(done)
}

func (b *bell) SetDeadline(at time.Duration) { _ = b.SetReadDeadline(mono.Deadline(at)) }

func (b *bell) Check() {
	if b.arms.Load() >= drainEvery {
		b.arms.Store(0)
		if sock.Discard(b.fd) && b.idleDrains.Add(1) > maxIdleDrains {
			b.flooded.Store(true)
			b.dead.Store(true)
		}
	}
	b.probe()
}

// moved notes that bytes were read or written. On a busy link it only loads.
func (b *bell) moved() {
	if b.idleDrains.Load() != 0 {
		b.idleDrains.Store(0)
	}
}

// probe notices a peer that died.
func (b *bell) probe() {
	if sock.HungUp(b.fd) {
		b.dead.Store(true)
	}
}
