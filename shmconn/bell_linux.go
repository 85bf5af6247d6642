package shmconn

import (
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/shm"
	"github.com/l5net/l5/internal/sock"
)

// drainEvery is how many rings may gather in the socket. Each ring makes an
// edge whether or not earlier ones were read, and reading wakes the peer's
// netpoller for nothing. But a full socket makes no edge, and the smallest
// buffer that the kernel allows holds only a few more than this.
const drainEvery = 4

// bell is the Unix socket of a link. It implements link.Bell and ring.Host.
type bell struct {
	link.Socket
	fd   int
	dead atomic.Bool   // the peer's end is closed
	arms atomic.Uint32 // rings asked for since the last drain
}

func (b *bell) Ring() {
	if errno := sock.SendByte(b.fd); errno == unix.EPIPE || errno == unix.ECONNRESET {
		b.dead.Store(true)
	}
}

func (*bell) Free(pages []byte) { shm.Free(pages) }

func (b *bell) Check() {
	if b.arms.Load() >= drainEvery {
		b.arms.Store(0)
		drain(b.fd)
	}
	b.probe()
}

// probe notices a peer that died.
func (b *bell) probe() {
	if sock.HungUp(b.fd) {
		b.dead.Store(true)
	}
}
