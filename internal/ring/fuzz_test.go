package ring

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzOperations compares two honest ends with a buffer. Each three bytes of the
// script pick a call and its size.
func FuzzOperations(f *testing.F) {
	rng := rand.New(rand.NewPCG(0, 0))
	for range 8 {
		f.Add(noise(rng, 600))
	}
	source, buf := noise(rng, 2*testSize), make([]byte, testSize)
	f.Fuzz(func(t *testing.T, script []byte) {
		x := newFixture(t)
		var model bytes.Buffer
		var asleep bool // the reader has asked for a ring, and had none
		x.wHost.onRing = func() {
			require.True(t, asleep, "a ring that nobody asked for")
			asleep = false
		}
		for script = script[:min(len(script), 600)]; len(script) >= 3; script = script[3:] {
			size := min(int(script[1])<<(script[2]%11)+int(script[2]>>6), testSize)
			p, had := source[x.w.tail%testSize:][:size], model.Len()
			var n int
			var err error
			switch script[0] % 7 {
			case 0:
				n, err = x.w.Write(p, capacity)
				require.True(t, n == min(size, capacity-had) || x.memory.most < MaxChunk)
				require.True(t, n == size || x.w.Blocked())
				model.Write(p[:n])
			case 1:
				n, err = x.w.Fill(func(space []byte) int { return copy(space, p) }, capacity)
				require.True(t, n > 0 || size == 0 || x.w.Blocked())
				model.Write(p[:n])
			case 2:
				n, err = x.r.Read(buf[:size])
				require.True(t, bytes.Equal(model.Next(size), buf[:n]))
			case 3:
				n, err = x.r.Drain(func(waiting []byte) int { return copy(buf[:size], waiting) })
				require.Equal(t, size > 0 && had > 0, n > 0)
				require.True(t, bytes.Equal(model.Next(n), buf[:n]))
			case 4:
				x.w.Reclaim()
				require.True(t, had > 0 || x.memory.held == 0)
			case 5:
				x.memory.most = min(size, MaxChunk)
			case 6:
				x.r.WantData()
				asleep = true
			}
			require.NoError(t, err)
			require.False(t, asleep && model.Len() > had, "a wake-up was lost")
			require.Equal(t, model.Len() > 0, x.r.Poll())
			require.Equal(t, model.Len() > 0, x.w.Backlog() > 0)
			require.False(t, model.Len() == 0 && x.w.Blocked(), "a writer would wait for ever")
		}
	})
}
