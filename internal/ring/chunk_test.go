package ring

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSmallMessagesStayAtHome(t *testing.T) {
	f := newFixture(t)
	for range 1000 {
		f.write(t, 100)
		f.read(t, 100)
	}
	require.Zero(t, f.memory.takes)
}

func TestMessagesOfOneSizeKeepTheirChunk(t *testing.T) {
	for _, size := range []int{1500, 4096, 16 << 10, 100_000} {
		f := newFixture(t)
		for range 100 {
			f.write(t, size)
			f.read(t, size)
		}
		require.Equal(t, 1, f.memory.takes, "%d bytes", size)
		f.w.Reclaim()
		require.Zero(t, f.memory.held)
	}
}

func TestMemoryFollowsAReaderThatIsOneMessageBehind(t *testing.T) {
	const size = 16 << 10
	f := newFixture(t)
	f.write(t, size)
	for range 1000 {
		f.write(t, size)
		require.LessOrEqual(t, f.memory.held, 3*(size+Unit))
		f.read(t, size)
	}
}

func TestSmallWritesMakeNoLongChain(t *testing.T) {
	f := newFixture(t)
	for range capacity / 64 {
		f.write(t, 64)
	}
	require.Less(t, len(f.w.chain), 40)
	require.Less(t, f.memory.held, capacity*5/4)
}

func TestFillTakesChunksOfTheSizeThatItFills(t *testing.T) {
	for size, want := range map[int]int{100: Unit, capacity: MaxChunk} {
		f := newFixture(t)
		for range 10 {
			n, err := f.w.Fill(func(space []byte) int { return min(len(space), size) }, capacity)
			require.NoError(t, err)
			f.read(t, n)
		}
		require.Equal(t, want, f.memory.held)
	}
}

func TestAWriterWithNoSupplyGetsOn(t *testing.T) {
	f := newFixture(t)
	f.memory.most = 0
	for range 10 {
		n, err := f.w.Write(make([]byte, 2000), capacity)
		require.NoError(t, err)
		require.Equal(t, Home.capacity(), n)
		require.True(t, f.w.Blocked())
		f.read(t, n)
		require.False(t, f.w.Blocked())
	}
}

func TestCutLeavesAPrefix(t *testing.T) {
	p := noise(rand.New(rand.NewPCG(0, 0)), capacity)
	for _, c := range []struct{ read, keep, want int }{
		{0, 0, MaxPiece}, {1000, 0, MaxPiece}, {1000, 150_000, 150_000}, {capacity - MaxPiece, 0, MaxPiece},
	} {
		f := newFixture(t)
		_, err := f.w.Write(p, capacity)
		require.NoError(t, err)
		f.read(t, c.read)
		f.w.Cut(c.keep)
		require.LessOrEqual(t, f.memory.held, c.want+MaxChunk)

		got := make([]byte, capacity)
		n, err := f.r.Read(got)
		require.True(t, bytes.Equal(p[c.read:][:c.want], got[:n]))
		if c.read+n < capacity {
			require.ErrorIs(t, err, ErrCut)
			require.True(t, f.r.Waiting(), "a sleeper must wake to see the error")
		}
		require.True(t, f.c.Drained())
		f.w.Reclaim()
		require.Zero(t, f.memory.held)
	}
}

func TestCutSparesThePieceThatIsBeingRead(t *testing.T) {
	p, f := noise(rand.New(rand.NewPCG(0, 0)), capacity), newFixture(t)
	_, err := f.w.Write(p, capacity)
	require.NoError(t, err)
	f.read(t, MaxPiece) // so the piece starts with a link
	n, err := f.r.Drain(func(waiting []byte) int {
		f.w.Cut(0)
		f.w.Reclaim()
		require.True(t, bytes.Equal(p[MaxPiece:][:len(waiting)], waiting))
		return len(waiting)
	})
	require.NoError(t, err)
	require.Equal(t, MaxPiece, n)
}

// The race detector checks that no chunk goes back while the reader is in it.
func TestCutBesideAReader(t *testing.T) {
	p := noise(rand.New(rand.NewPCG(0, 0)), capacity)
	for round := range 200 {
		f := newFixture(t)
		_, err := f.w.Write(p, capacity)
		require.NoError(t, err)
		begun, got := make(chan struct{}), make(chan []byte)
		go func() {
			buf := make([]byte, capacity)
			first, _ := f.r.Read(buf[:round*100])
			close(begun)
			rest, _ := f.r.Read(buf[first:])
			got <- buf[:first+rest]
		}()
		<-begun
		f.w.Cut(0)
		f.w.Reclaim()
		read := <-got
		require.GreaterOrEqual(t, len(read), MaxPiece)
		require.True(t, bytes.HasPrefix(p, read))
	}
}
