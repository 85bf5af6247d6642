package shmconn

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/peering"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/sys/memfd"
	"github.com/l5net/l5/internal/sys/mono"
)

const burst = 2 << 20

func trimming(e end) bool {
	e.link.mu.Lock()
	defer e.link.mu.Unlock()
	return e.link.trim.writeBurst
}

func TestQuietConnectionTouchesFewPages(t *testing.T) {
	a, b := pair(t)
	for range 2000 {
		transfer(t, a, b, 100)
		transfer(t, b, a, 300)
	}
	require.Equal(t, 2, pages(t, a), "one page each way")
	require.False(t, trimming(a) || trimming(b), "no timer runs")
}

func TestBurstsPagesGoBack(t *testing.T) {
	a, b := pair(t)
	for range 2 {
		transfer(t, a, b, burst)
		require.GreaterOrEqual(t, pages(t, a), burst/pageSize)
		require.EqualValues(t, burst, budget.Buffers.Used())

		a.link.endPeriod()
		require.Equal(t, 1, pages(t, a))
		require.Zero(t, budget.Buffers.Used())
		require.False(t, trimming(a))
	}
}

func TestTheTimerEndsAPeriod(t *testing.T) {
	a, b := pair(t)
	a.link.trim.timer = nil // have the real one made
	transfer(t, a, b, burst)
	a.link.trim.timer.Reset(0)
	require.Eventually(t, func() bool { return !trimming(a) }, time.Minute, time.Millisecond)
	require.Less(t, pages(t, a), 2)
}

func TestPagesInUseStay(t *testing.T) {
	a, b := pair(t)
	transfer(t, a, b, burst)
	transfer(t, a, b, burst)
	a.link.endPeriod()
	require.GreaterOrEqual(t, pages(t, a), burst/pageSize)
	require.True(t, trimming(a))
	require.True(t, a.link.trim.scheduled, "the timer runs on")
}

func TestABurstIsNotTrimmedByAPeriodThatAReadBegan(t *testing.T) {
	a, b := pair(t)
	a.link.schedule() // as a far read does
	transfer(t, a, b, burst)
	a.link.endPeriod()
	require.GreaterOrEqual(t, pages(t, a), burst/pageSize)
	a.link.endPeriod()
	require.Equal(t, 1, pages(t, a))
}

func TestHeartbeatsDoNotHoldABurstsPages(t *testing.T) {
	a, b := pair(t)
	transfer(t, a, b, burst)
	for range 2 {
		for range 100 {
			transfer(t, a, b, 64)
		}
		a.link.endPeriod()
	}
	require.Equal(t, 1, pages(t, a))
	require.False(t, trimming(a))
}

func TestMemoryFollowsAStalledBacklog(t *testing.T) {
	a, b := pair(t)
	p := payload(burst)
	send(t, a, p)
	receive(t, b, p[:burst/2])
	a.link.endPeriod()
	require.Equal(t, burst/2/pageSize, pages(t, a))
	require.EqualValues(t, burst/2, budget.Buffers.Used())
	require.False(t, trimming(a), "a stalled connection runs no timer")

	receive(t, b, p[burst/2:])
	require.Zero(t, pages(t, a))
	transfer(t, a, b, burst)
}

func TestAStalledBacklogThatWasReadRefusesNobody(t *testing.T) {
	a, b := pair(t)
	p := payload(burst)
	send(t, a, p)
	a.link.endPeriod()
	others := budget.Buffers.Left() + burst*3/4 // leaves room for a quarter of it
	budget.Buffers.Add(others)
	defer budget.Buffers.Add(-others)

	receive(t, b, p[:burst/2])
	require.ErrorIs(t, budget.Buffers.Take(0), reason.ErrLimit)
	require.Equal(t, others+burst/2, budget.Buffers.Used())
	receive(t, b, p[burst/2:])
	require.NoError(t, budget.Buffers.Take(0))
	require.Equal(t, others, budget.Buffers.Used())
	require.Empty(t, stalled.links)
}

func pageTables(t *testing.T) int {
	status, err := os.ReadFile("/proc/self/status")
	require.NoError(t, err)
	_, rest, _ := strings.Cut(string(status), "VmPTE:")
	var kib int
	_, err = fmt.Sscan(rest, &kib)
	require.NoError(t, err)
	return kib << 10 / pageSize
}

func TestBurstsPageTablesGoBackAtBothEnds(t *testing.T) {
	if pageSize > 4<<10 {
		t.Skip("with larger pages, one table covers a whole ring")
	}
	const conns = 16
	var writers, readers []end
	for range conns {
		a, b := pair(t)
		b.link.trim.timer = nil // have the real one made
		transfer(t, a, b, capacity)
		writers, readers = append(writers, a), append(readers, b)
	}
	full := pageTables(t)
	for _, a := range writers {
		a.link.endPeriod()
	}
	// Each end frees at least one table. The runtime may take a few meanwhile.
	require.Eventually(t, func() bool { return pageTables(t) < full-conns*3/2 }, time.Minute, 10*time.Millisecond)
	transfer(t, writers[0], readers[0], capacity)
}

func TestDroppingTablesLosesNoByte(t *testing.T) {
	a, b := pair(t)
	p := payload(capacity)
	send(t, a, p)
	memfd.DropTables(a.link.trim.out)
	memfd.DropTables(b.link.trim.in)
	receive(t, b, p)
}

func TestPagesGoBackAfterTheWriterHasClosed(t *testing.T) {
	for _, unread := range []int{0, burst / 2} {
		a, b := pair(t)
		p := payload(burst)
		send(t, a, p)
		receive(t, b, p[:burst-unread])
		require.NoError(t, a.Close())
		peering.Sweep()
		receive(t, b, p[burst-unread:])
		require.LessOrEqual(t, pages(t, b), 1)
	}
}

func TestTimerThatFiresAfterCloseTouchesNothing(t *testing.T) {
	a, b := pair(t)
	transfer(t, a, b, burst)
	require.NoError(t, a.Close())
	peering.Sweep()
	a.link.endPeriod() // the segment is unmapped
	require.False(t, trimming(a))
	require.Zero(t, budget.Buffers.Used())
}

func TestAReadersTimerThatFiresAfterCloseTouchesNothing(t *testing.T) {
	a, b := pair(t)
	transfer(t, a, b, capacity)
	require.NoError(t, b.Close())
	peering.Sweep()
	b.link.endPeriod() // the segment is unmapped
	require.False(t, b.link.trim.readBurst)
}

func TestTheTimerRunsUntilBothDirectionsAreQuiet(t *testing.T) {
	if pageSize > 4<<10 {
		t.Skip("with larger pages, one table covers a whole ring")
	}
	a, b := pair(t)
	transfer(t, a, b, burst)
	transfer(t, b, a, capacity)
	a.link.endPeriod()
	require.False(t, trimming(a))
	require.True(t, a.link.trim.scheduled, "the reads have had no quiet period")
	a.link.endPeriod()
	require.False(t, a.link.trim.scheduled)

	transfer(t, b, a, capacity)
	require.True(t, a.link.trim.scheduled)
}

func TestASlotsNextConnectionTrimsWhatTheLastHasLeft(t *testing.T) {
	dialer, listener := pair(t)
	a, b := next(t, dialer, listener)
	transfer(t, a, b, burst)
	require.NoError(t, a.Close())
	require.NoError(t, b.Close())

	a, b = next(t, dialer, listener)
	a.link.endPeriod()
	require.LessOrEqual(t, pages(t, a), 1)
	require.Zero(t, budget.Buffers.Used())
	transfer(t, a, b, burst)
}

func TestShortConnectionsDoNotHoldABurstsPages(t *testing.T) {
	dialer, listener := pair(t)
	for _, c := range []struct{ size, kept int }{{burst, burst}, {64, burst}, {64, 0}} {
		a, b := next(t, dialer, listener)
		transfer(t, a, b, c.size)
		if a.link.slot.NeededAt = mono.Now(); c.kept == 0 {
			a.link.slot.NeededAt -= 2 * quietPeriod
		}
		require.NoError(t, a.Close())
		require.NoError(t, b.Close())
		require.InDelta(t, c.kept, budget.Buffers.Used(), keep)
	}
}
