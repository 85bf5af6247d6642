package ring

import (
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	testSize = 512 << 10
	capacity = testSize - 64<<10 // the depth of the tests' writes
)

// testMemory hands out the lowest free units. It zeroes what comes back, so a
// byte that was given up before it was read shows in the stream.
type testMemory struct {
	t     testing.TB
	bytes []byte
	used  [2 * testSize / Unit]bool

	most        int // bytes in a chunk; 0 refuses all
	held, takes int
}

func (m *testMemory) Take(size int) (Chunk, []byte) {
	units := min((size+Unit-1)/Unit, m.most/Unit)
	for at := 0; units > 0 && at+units <= len(m.used); at++ {
		if run := m.used[at : at+units]; !slices.Contains(run, true) {
			for i := range run {
				run[i] = true
			}
			m.held, m.takes = m.held+units*Unit, m.takes+1
			return ChunkAt(int64(at*Unit), units*Unit), m.bytes[at*Unit:][:units*Unit]
		}
	}
	return Home, nil
}

func (m *testMemory) Plentiful() bool { return m.most == MaxChunk }

func (m *testMemory) Put(c Chunk, keep int) Chunk {
	keep = min((keep+Unit-1)/Unit*Unit, c.Size())
	for at := int(c.Offset()) + keep; at < int(c.Offset())+c.Size(); at += Unit {
		if !m.used[at/Unit] {
			m.t.Errorf("the unit at %d came back twice", at)
		}
		m.used[at/Unit], m.held = false, m.held-Unit
		clear(m.bytes[at:][:Unit])
	}
	return ChunkAt(c.Offset(), keep)
}

// A testHost is the Supply or the Source.
type testHost struct {
	*testMemory
	onRing func()
	rings  atomic.Int64
	open   bool
}

func (h *testHost) Ring() {
	h.rings.Add(1)
	if h.onRing != nil {
		h.onRing()
	}
}

func (h *testHost) Open(c Chunk, at, size int) []byte {
	if h.open || size <= 0 || at+size > c.Size() {
		h.t.Errorf("opened %d bytes at %d of %#x, with another open: %t", size, at, c, h.open)
	}
	if h.open = c.Offset() <= int64(len(h.bytes)-c.Size()); !h.open {
		return nil
	}
	return h.bytes[c.Offset():][at : at+size]
}

func (h *testHost) Done(Chunk, int, int) { h.open = false }

type fixture struct {
	control      []byte // the memory behind c
	c            *Control
	r            Reader
	w            Writer
	memory       testMemory
	rHost, wHost testHost
}

func newFixture(t testing.TB) *fixture {
	f := &fixture{control: make([]byte, ControlSize), memory: testMemory{t: t, bytes: make([]byte, 2*testSize), most: MaxChunk}}
	f.c, f.rHost.testMemory, f.wHost.testMemory = ControlAt(f.control), &f.memory, &f.memory
	f.r, f.w = NewReader(f.c, &f.rHost), NewWriter(f.c, &f.wHost)
	return f
}

func (f *fixture) write(t testing.TB, size int) {
	t.Helper()
	n, err := f.w.Write(make([]byte, size), capacity)
	require.NoError(t, err)
	require.Equal(t, size, n)
}

func (f *fixture) read(t testing.TB, size int) {
	t.Helper()
	n, err := f.r.Read(make([]byte, size))
	require.NoError(t, err)
	require.Equal(t, size, n)
}

// noise returns random bytes, none of which is the zero of a freed page.
func noise(rng *rand.Rand, size int) []byte {
	b := make([]byte, size)
	for i := range b {
		b[i] = byte(1 + rng.IntN(255))
	}
	return b
}

// someSize favours the sizes at which the ring changes its course.
func someSize(rng *rand.Rand) int {
	edges := [...]int{1, Home.capacity(), Unit - linkSize, piece, MaxChunk - linkSize, capacity}
	edge := edges[rng.IntN(len(edges))]
	if rng.IntN(2) == 0 {
		return edge - 1 + rng.IntN(3)
	}
	return rng.IntN(edge + 1)
}
