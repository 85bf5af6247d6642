package bench

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/l5net"
)

// BenchmarkMemoryCgroup has a server in a memory cgroup write to readers that have
// stalled. It must live, and serve a healthy connection from their own process, one
// from another, and new ones from both.
//
// Readers that stall as they arrive spend the budget, and the rest fall back to TCP.
// Those that stall together have all upgraded by then.
func BenchmarkMemoryCgroup(b *testing.B) {
	for _, c := range []struct{ conns, limitMiB int }{{500, 512}, {5000, 2048}} {
		for _, order := range []string{"arriving", "together"} {
			b.Run(fmt.Sprintf("%d-in-%dMiB/%s", c.conns, c.limitMiB, order), func(b *testing.B) {
				onBoth(b, func(b *testing.B, transport string) {
					stallInGroup(b, transport, c.conns, int64(c.limitMiB)*mib, order == "together")
				})
			})
		}
	}
}

func stallInGroup(b *testing.B, transport string, conns int, limit int64, together bool) {
	config := transport
	if transport == "shm" {
		config = unconfigured
	}
	group := newMemoryGroup(b, limit)
	own, other, server := testenv.StartChild(b), testenv.StartChild(b), group.startChild()
	h := newHolders(b, config, own, server)
	testenv.Ask[none](other, "Prepare", config)
	testenv.Ask[none](server, "Answer", none{})
	g := newGauge(b, h)

	clients := []struct {
		name string
		*testenv.Child
	}{{"own", own}, {"other", other}}
	for _, c := range clients {
		require.Equal(b, transport, testenv.Ask[Outcome](c.Child, "Join", h.address).Transport)
	}
	reportHealth(b, "calm", other)

	for i := range conns {
		if testenv.Ask[Outcome](own, "Join", h.address); !together || i == conns-1 {
			testenv.Ask[none](own, "Stall", none{})
		}
	}
	awaitBlocked(b, server)
	g.report()
	census := testenv.Ask[Census](own, "Count", none{})
	census[transport]-- // the healthy one
	require.Positive(b, census[transport], "no stalled connection is on %s", transport)
	for name, count := range census {
		b.ReportMetric(float64(count), "stalled-on-"+name)
	}

	for _, c := range clients {
		reportHealth(b, c.name, c.Child)
	}
	for _, c := range clients {
		late := testenv.Ask[Outcome](c.Child, "Join", h.address)
		b.ReportMetric(1, c.name+"-late-dial-on-"+late.Transport)
		if late.Transport != transport {
			b.Logf("a late dial from the %s process: %s", c.name, late.Reason)
		}
	}
	b.ReportMetric(group.peakBytes()/mib, "peak-MiB")
}

// awaitBlocked returns once the server has stopped writing.
func awaitBlocked(b *testing.B, server *testenv.Child) {
	giveUp := time.Now().Add(4 * testenv.Patience)
	for last := int64(-1); ; time.Sleep(writeTimeout) {
		written := testenv.Ask[int64](server, "Written", none{})
		if written == last {
			return
		}
		require.True(b, time.Now().Before(giveUp), "the server still writes, after %d bytes", written)
		last = written
	}
}

func reportHealth(b *testing.B, name string, client *testenv.Child) {
	const small, large = 64, 8 * mib
	b.ReportMetric(testenv.Ask[float64](client, "FetchRate", small), name+"-trips/s")
	b.ReportMetric(testenv.Ask[float64](client, "FetchRate", large)*large/mib, name+"-MiB/s")
}

// Answer accepts connections, and sends on each as many bytes as it asks for.
func (h *Holder) Answer(none, *none) error {
	go func() {
		for {
			c, err := h.ln.Accept()
			if err != nil {
				panic(err)
			}
			go h.answer(c)
		}
	}()
	return nil
}

func (h *Holder) answer(c net.Conn) {
	defer c.Close()
	for {
		var size int64
		if binary.Read(c, binary.BigEndian, &size) != nil || h.pour(c, size) != nil {
			return
		}
	}
}

func (h *Holder) Written(_ none, bytes *int64) error {
	*bytes = h.written.Load()
	return nil
}

// request asks Answer for size bytes.
func request(c net.Conn, size int64) error {
	return errors.Join(c.SetDeadline(time.Now().Add(testenv.Patience)), binary.Write(c, binary.BigEndian, size))
}

func (h *Holder) fetch(c net.Conn, size int64) error {
	err := request(c, size)
	for ; err == nil && size > 0; size -= pourSize {
		err = h.receive(c, int(min(size, pourSize)))
	}
	return err
}

// An Outcome is what carries a connection, and why.
type Outcome struct{ Transport, Reason string }

// Join makes a connection, and a round trip on it.
func (h *Holder) Join(address string, o *Outcome) error {
	c, err := h.transport.Dial(address)
	if err != nil {
		return err
	}
	info := l5net.Inspect(c)
	h.conns, *o = append(h.conns, c), Outcome{info.Transport.String(), info.String()}
	return h.fetch(c, 64)
}

// Stall has the connections that are new, but never the first, ask for an endless
// stream. Nothing reads it.
func (h *Holder) Stall(none, *none) error {
	for _, c := range h.conns[1+h.stalled:] {
		if err := request(c, endless); err != nil {
			return err
		}
		h.stalled++
	}
	return nil
}

// FetchRate gives how many times a second the first connection can fetch size bytes.
func (h *Holder) FetchRate(size int64, rate *float64) error {
	const span = 500 * time.Millisecond
	began, count := time.Now(), 0
	for ; time.Since(began) < span; count++ {
		if err := h.fetch(h.conns[0], size); err != nil {
			return err
		}
	}
	*rate = float64(count) / time.Since(began).Seconds()
	return nil
}
