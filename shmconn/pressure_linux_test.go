package shmconn

import (
	"io"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/ring"
)

func TestALoneConnectionGetsItsDepthFromASmallBudget(t *testing.T) {
	setBudget(t, 9<<20)
	a, _ := pair(t)
	require.Len(t, stall(t, a), capacity)
}

func TestStalledReadersStayWithinTheBudget(t *testing.T) {
	byHand(t)
	const limit, conns = 16 << 20, 100
	setBudget(t, limit)
	writers, readers := many(t, conns)
	idle := counted(t, writers[0])
	var written [][]byte
	for _, w := range writers {
		p := stall(t, w)
		require.GreaterOrEqual(t, len(p), budget.Floor)
		written = append(written, p)
	}
	require.LessOrEqual(t, counted(t, writers[0])-idle, limit/2+conns*roundUp(budget.Floor+1))

	t.Run("the peer's other connections go on", func(t *testing.T) {
		a, b := next(t, writers[0], readers[0])
		wrote := start(a.Write, burst)
		receive(t, b, make([]byte, burst))
		require.NoError(t, await(t, wrote))
	})
	t.Run("another peer has its share", func(t *testing.T) {
		a, _ := pair(t)
		require.Greater(t, len(stall(t, a)), 1<<20)
	})
	for i, r := range readers {
		receive(t, r, written[i])
	}
}

func TestTheFloorIsLeftBesideAChunkThatIsNearlyRead(t *testing.T) {
	a, b := pair(t)
	p := payload(ring.MaxChunk - 100)
	send(t, a, p)
	receive(t, b, p[:len(p)-1])
	setBudget(t, 1)
	require.GreaterOrEqual(t, len(stall(t, a)), budget.Floor-1)
}

func TestStalledPeersLeaveAQuarterForFloors(t *testing.T) {
	const limit, peers = 16 << 20, 20
	setBudget(t, limit)
	for range peers {
		a, _ := pair(t)
		require.GreaterOrEqual(t, len(stall(t, a)), budget.Floor)
	}
	require.LessOrEqual(t, budget.Buffers.Used(), int64(limit*3/4+peers*2*roundUp(budget.Floor)))
}

// recounts is a budget.Keeper that has nothing.
type recounts chan struct{}

func (r recounts) Recount(bool) {
	select {
	case r <- struct{}{}:
	default:
	}
}

func awaitReview(t *testing.T) {
	r := make(recounts)
	budget.Watch(r)
	defer budget.Forget(r)
	await(t, r)
}

func TestAWriterThatTheBudgetHeldBackGoesOnByItself(t *testing.T) {
	for name, ease := range map[string]func(hog, reader end){
		"the others are read": func(_, reader end) { receive(t, reader, plenty[:capacity]) },
		"a parked ring is read after the first review": func(hog, reader end) {
			periods(hog, 2)
			awaitReview(t)
			receive(t, reader, plenty[:capacity])
		},
		"the others abort": func(hog, reader end) {
			send(t, reader, payload(1))
			require.NoError(t, hog.Close())
		},
		"the budget grows": func(end, end) { budget.ByProgram.Set(64 << 20) },
	} {
		t.Run(name, func(t *testing.T) {
			byHand(t)
			setBudget(t, 9<<20)
			writers, readers := many(t, 2)
			require.Len(t, stall(t, writers[0]), capacity)
			wrote := start(writers[1].Write, burst)
			await(t, writers[1].link.sleeping[link.Write])
			ease(writers[0], readers[0])
			require.NoError(t, await(t, wrote))
		})
	}
}

func TestBytesThatWereReadUnnoticedRefuseNobody(t *testing.T) {
	byHand(t)
	a, b := pair(t)
	send(t, a, payload(burst))
	periods(a, 2)
	setBudget(t, burst/2)
	receive(t, b, payload(burst))
	require.Eventually(t, func() bool { return budget.Buffers.Take(0) == nil }, time.Minute, time.Millisecond)
}

func TestBufferSizesBoundTheDepth(t *testing.T) {
	byHand(t)
	for _, c := range []struct{ write, read, depth int }{
		{64 << 10, 0, 128 << 10}, {0, 4 << 10, 68 << 10}, {1, 1, link.MinRoom}, {1 << 20, 1 << 20, 2 << 20}, {capacity, 0, capacity},
	} {
		a, b := pair(t)
		idle := resident(t, a)
		if c.write != 0 {
			a.link.SetBuffer(link.Write, c.write)
		}
		if c.read != 0 {
			b.link.SetBuffer(link.Read, c.read)
		}
		require.Len(t, stall(t, a), c.depth)
		require.LessOrEqual(t, resident(t, a)-idle, roundUp(c.depth)+pageSize)
		require.Len(t, stall(t, b), capacity, "the other direction is as it was")
	}
}

func TestALargerBufferWakesTheWriter(t *testing.T) {
	for _, d := range []link.Dir{link.Read, link.Write} {
		a, b := pair(t)
		setter := [...]end{link.Read: b, link.Write: a}[d]
		setter.link.SetBuffer(d, 1)
		wrote := start(a.Write, burst)
		await(t, a.link.sleeping[link.Write])
		setter.link.SetBuffer(d, burst)
		require.NoError(t, await(t, wrote))
	}
}

func TestACloseWakesAWriterThatWaitsForRoom(t *testing.T) {
	writers, readers := many(t, 1) // another connection keeps the peering open
	wrote := start(writers[0].Write, 2*capacity)
	await(t, writers[0].link.sleeping[link.Write])
	require.NoError(t, readers[0].Close())
	require.ErrorIs(t, await(t, wrote), syscall.ECONNRESET)
}

func TestRawWritesObeyTheBudget(t *testing.T) {
	setBudget(t, 1<<20)
	a, b := pair(t)
	raw, err := a.Conn.(syscall.Conn).SyscallConn()
	require.NoError(t, err)
	total := 0
	for n := 1; n > 0; total += max(n, 0) {
		require.NoError(t, raw.Write(func(fd uintptr) bool {
			n, _ = syscall.Write(int(fd), plenty[total:])
			return true
		}))
	}
	require.InDelta(t, 512<<10, total, 64<<10)
	require.NoError(t, a.Close())
	got, err := io.ReadAll(b)
	require.NoError(t, err)
	require.Equal(t, plenty[:total], got)
}
