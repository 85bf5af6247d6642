package ring

import (
	"math/rand/v2"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	testSize = 4 * Slack
	capacity = testSize - Slack
)

// testHost zeroes what it frees, as the kernel does, so a byte that was freed
// before it was read shows in the stream.
type testHost struct {
	t      testing.TB
	onRing func()
	rings  atomic.Int64
	freed  atomic.Int64
}

func (h *testHost) Ring() {
	h.rings.Add(1)
	if h.onRing != nil {
		h.onRing()
	}
}

func (h *testHost) Free(b []byte) {
	if at := testSize - cap(b); len(b) == 0 || uint64(at|len(b))%pageSize != 0 {
		h.t.Errorf("freed %d bytes at %d, which are not whole pages", len(b), at)
	}
	h.freed.Add(int64(len(b)))
	clear(b)
}

type fixture struct {
	control      []byte // the memory behind c
	c            *Control
	r            Reader
	w            Writer
	rHost, wHost testHost
}

func newFixture(t testing.TB) *fixture {
	f := &fixture{control: make([]byte, ControlSize)}
	f.c, f.rHost.t, f.wHost.t = ControlAt(f.control), t, t
	data := make([]byte, testSize)
	f.r, f.w = NewReader(f.c, data, &f.rHost), NewWriter(f.c, data, &f.wHost)
	return f
}

func (f *fixture) write(t testing.TB, size int) {
	t.Helper()
	n, err := f.w.Write(make([]byte, size))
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
	edges := [...]int{1, rewindEvery, int(pageSize), piece, Slack, capacity}
	edge := edges[rng.IntN(len(edges))]
	if rng.IntN(2) == 0 {
		return edge - 1 + rng.IntN(3)
	}
	return rng.IntN(edge + 1)
}
