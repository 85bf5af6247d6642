package bench

import (
	"errors"
	"math"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/test/testenv"
)

// The Memory benchmarks ignore b.N: run them with -benchtime 1x. As in
// BenchmarkIdle, the kernel's part is the whole machine's growth, so run them alone.

const (
	fewConns = 100

	// writeTimeout is how long a write must wait before its reader counts as stalled.
	writeTimeout = time.Second

	endless = math.MaxInt64
)

// onBoth runs a case on TCP and on shared memory.
func onBoth(b *testing.B, run func(b *testing.B, transport string)) {
	for _, transport := range []string{"tcp", "shm"} {
		b.Run(transport, func(b *testing.B) { run(b, transport) })
	}
}

// open makes count connections, which both ends must find to be on transport.
func (h *holders) open(count int, transport string) {
	h.connect(count, true)
	for _, end := range h.ends {
		require.Equal(h.tb, Census{transport: count}, testenv.Ask[Census](end, "Count", none{}))
	}
}

// BenchmarkMemoryKeepingPace has readers that are always a message behind, so that
// no buffer is ever empty.
func BenchmarkMemoryKeepingPace(b *testing.B) {
	const conns, size, distance = 200, 16 << 10, 5 * mib
	onBoth(b, func(b *testing.B, transport string) {
		h := startHolders(b, transport)
		g := newGauge(b, h)
		h.open(conns, transport)
		message := Batch{0, conns, size}
		testenv.Ask[none](h.ends[1], "Send", message)
		for range distance / size {
			testenv.Ask[none](h.ends[1], "Send", message)
			testenv.Ask[none](h.ends[0], "Receive", message)
		}
		g.report()
	})
}

// BenchmarkMemoryEvicted has clients that stay open after the server has reset them.
func BenchmarkMemoryEvicted(b *testing.B) { overfill(b, Overfill{Evict: true}) }

func BenchmarkMemorySmallWriteBuffer(b *testing.B) { overfill(b, Overfill{WriteBuffer: 64 << 10}) }

func overfill(b *testing.B, o Overfill) {
	onBoth(b, func(b *testing.B, transport string) {
		h := startHolders(b, transport)
		g := newGauge(b, h)
		h.open(fewConns, transport)
		testenv.Ask[none](h.ends[1], "Overfill", o)
		time.Sleep(settle)
		g.report()
	})
}

// An Overfill says how a server treats clients that do not read.
type Overfill struct {
	WriteBuffer int  // 0 is not set
	Evict       bool // or leave a Write pending
}

// Overfill returns once a Write has timed out on each connection.
func (h *Holder) Overfill(o Overfill, _ *none) (err error) {
	results := make(chan error)
	for _, c := range h.conns {
		go func() { results <- h.overfill(c.(tunableConn), o) }()
	}
	for range h.conns {
		err = errors.Join(err, <-results)
	}
	return err
}

type tunableConn interface {
	net.Conn
	SetLinger(sec int) error
	SetWriteBuffer(bytes int) error
}

func (h *Holder) overfill(c tunableConn, o Overfill) (err error) {
	if o.WriteBuffer > 0 {
		err = c.SetWriteBuffer(o.WriteBuffer)
	}
	for err == nil {
		_ = c.SetWriteDeadline(time.Now().Add(writeTimeout))
		err = h.pour(c, pourSize)
	}
	switch {
	case !errors.Is(err, os.ErrDeadlineExceeded):
		return err
	case o.Evict:
		return errors.Join(c.SetLinger(0), c.Close())
	}
	_ = c.SetWriteDeadline(time.Time{})
	go h.pour(c, endless) //nolint:errcheck // it ends with the process
	return nil
}

const pourSize = 64 << 10

// pour writes total bytes, pourSize at a time.
func (h *Holder) pour(c net.Conn, total int64) error {
	for total > 0 {
		size := min(total, pourSize)
		if err := h.send(c, int(size)); err != nil {
			return err
		}
		h.written.Add(size)
		total -= size
	}
	return nil
}
