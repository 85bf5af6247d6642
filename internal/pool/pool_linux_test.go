package pool

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/ring"
	"github.com/l5net/l5/internal/sys/memfd"
)

const poolSize, depth = 16 << 20, 1 << 20

func init() { Period = time.Hour } // the tests say when one ends

type fixture struct {
	t    *testing.T
	file int
	pool Pool
	view View
}

func newFixture(t *testing.T) *fixture {
	file, err := memfd.Create(poolSize)
	require.NoError(t, err)
	f, all := &fixture{t: t, file: file}, Range{File: file, Size: poolSize}
	f.pool.Init(all)
	f.view.Init(all, func() {})
	f.view.MapBelow(poolSize)
	t.Cleanup(func() {
		f.pool.Close()
		f.view.Close()
		require.NoError(t, unix.Close(file))
		require.Zero(t, budget.Buffers.Used()+budget.Mappings.Used()+budget.AddressSpace.Used())
	})
	return f
}

func (f *fixture) resident() int64 {
	var st unix.Stat_t
	require.NoError(f.t, unix.Fstat(f.file, &st))
	return st.Blocks * 512
}

// A flow is both ends of a ring, and their place in a peering.
type flow struct {
	w      Writer
	r      Reader
	parked bool
	unread bytes.Buffer
}

func (*flow) Ring()              {}
func (*flow) Relieve()           {}
func (*flow) ReaderGone() bool   { return false }
func (*flow) HungUp() bool       { return false }
func (l *flow) WriterAway() bool { return l.parked }

func (l *flow) SetParked(parked bool) bool {
	l.parked = parked
	return true
}

func (f *fixture) flow() *flow {
	l, c := new(flow), new(ring.Control)
	l.w.Init(&f.pool, l)
	l.r.Init(&f.view, l)
	l.w.Start(c)
	l.r.Start(c)
	return l
}

// noise has no zero, which is what a freed page reads as.
var noise = func() []byte {
	b, rng := make([]byte, 2*depth), rand.New(rand.NewPCG(0, 0))
	for i := range b {
		b[i] = byte(1 + rng.IntN(255))
	}
	return b
}()

func (l *flow) write(t *testing.T, p []byte) {
	l.w.Lock()
	defer l.w.Unlock()
	l.w.Resume()
	n, err := l.w.Write(p, depth)
	require.NoError(t, err)
	require.Equal(t, min(len(p), depth-l.unread.Len()), n)
	l.unread.Write(p[:n])
}

func (l *flow) read(t *testing.T, size int) {
	got := make([]byte, size)
	n, err := l.r.Read(got)
	require.NoError(t, err)
	require.True(t, bytes.Equal(l.unread.Next(size), got[:n]), "other bytes came")
}

func TestRingsThatShareAPoolKeepTheirBytes(t *testing.T) {
	for seed := range uint64(4) {
		t.Run("", func(t *testing.T) {
			f, rng := newFixture(t), rand.New(rand.NewPCG(seed, 1))
			flows, parks := []*flow{f.flow(), f.flow(), f.flow(), f.flow(), f.flow(), f.flow()}, 0
			for range 1500 {
				l, size := flows[rng.IntN(len(flows))], rng.IntN(1<<rng.IntN(21))
				switch op := rng.IntN(20); {
				case op < 8:
					l.write(t, noise[rng.IntN(depth):][:size])
				case op < 17:
					l.read(t, size)
				case op < 19:
					f.pool.EndPeriod()
					f.view.EndPeriod()
				default:
					f.pool.Recount(size%2 == 0)
				}
				require.LessOrEqual(t, f.resident(), budget.Buffers.Used(), "some pages are not counted")
				if l.parked {
					parks++
				}
			}
			require.Positive(t, parks)
			for _, l := range flows {
				l.read(t, depth)
			}
			f.pool.Recount(true)
			require.Zero(t, f.resident()+budget.Buffers.Used())
		})
	}
}

func TestTheTimerStopsWhenNothingMoves(t *testing.T) {
	for _, read := range []int{0, depth} {
		t.Run("", func(t *testing.T) {
			f := newFixture(t)
			l := f.flow()
			l.write(t, noise[:depth])
			l.read(t, read)
			for range 3 {
				f.pool.EndPeriod()
				f.view.EndPeriod()
			}
			require.False(t, f.pool.period.running || f.view.period.running)
			require.Equal(t, read == 0, l.parked)
		})
	}
}

func TestAMessageAfterASilenceFindsItsPagesMapped(t *testing.T) {
	f := newFixture(t)
	l := f.flow()
	l.write(t, noise[:10_000])
	l.read(t, 10_000)
	for range 3 {
		f.pool.EndPeriod()
		f.view.EndPeriod()
	}
	require.False(t, f.pool.period.running || f.view.period.running)
	require.EqualValues(t, wholePages(10_000), f.resident())
	require.EqualValues(t, 2, budget.Mappings.Used())
}

func TestPagesThatCannotBeFreedStayCounted(t *testing.T) {
	f := newFixture(t)
	l := f.flow()
	for range 2 {
		f.pool.File = f.file
		l.write(t, noise[:depth])
		l.read(t, depth)
		f.pool.File = -1 // as under gVisor, fallocate fails
		for range 3 {
			f.pool.EndPeriod()
		}
		require.InDelta(t, depth, f.resident(), ring.MaxChunk, "they are used again")
		require.Equal(t, f.resident(), budget.Buffers.Used())
		require.False(t, f.pool.period.running)
	}
}

func TestAWriterCannotMakeTheReaderFillHoles(t *testing.T) {
	f := newFixture(t)
	f.view.MapBelow(2 * RegionSize)
	s := source{&f.flow().r}
	for offset := int64(RegionSize); offset < poolSize; offset += ring.MaxChunk {
		c := ring.ChunkAt(offset, ring.MaxChunk)
		require.False(t, slices.Contains(s.Open(c, 0, c.Size()), 1))
		s.Done(c, 0, c.Size())
	}
	require.LessOrEqual(t, f.resident(), int64(RegionSize))

	require.Nil(t, s.Open(ring.ChunkAt(poolSize, ring.Unit), 0, 1))
	require.Nil(t, s.Open(ring.ChunkAt(2*RegionSize-ring.Unit, 2*ring.Unit), 0, 1), "it lies in two regions")
	require.Nil(t, s.Open(ring.ChunkAt(0, ring.MaxChunk), 0, 1), "it is larger than the first region")
}

func TestFindReturnsTheLowestRun(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		used, units := rng.Uint64()&rng.Uint64()&rng.Uint64()&rng.Uint64(), 1+rng.IntN(ring.MaxChunk/ring.Unit)
		want := ring.Home
		for at := 64 - units; at >= 0; at-- {
			if used>>at&(1<<units-1) == 0 {
				want = ring.ChunkAt(int64(at*ring.Unit), units*ring.Unit)
			}
		}
		p := pages{Range: Range{Size: wordSize}, words: []word{{used: used}}}
		require.Equal(t, want, p.find(units*ring.Unit), "%d units in %064b", units, used)
	}
}
