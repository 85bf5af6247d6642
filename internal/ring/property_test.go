package ring

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRingBehavesAsABuffer(t *testing.T) {
	source := noise(rand.New(rand.NewPCG(0, 0)), 2*testSize)
	buf := make([]byte, testSize)
	for seed := range uint64(8) {
		rng, f := rand.New(rand.NewPCG(seed, 1)), newFixture(t)
		var model bytes.Buffer
		var links, restarts int
		var written uint64
		for step := range 2000 {
			base := f.c.base.Load()
			switch op := rng.IntN(16); {
			case op < 6:
				p := source[rng.IntN(testSize):][:someSize(rng)]
				n, err := f.w.Write(p, capacity)
				require.NoError(t, err)
				require.Equal(t, min(len(p), capacity-model.Len()), n, "seed %d, step %d", seed, step)
				model.Write(p[:n])
				links += max(len(f.w.chain)-1, 0)
				written += uint64(n)
			case op < 13:
				p := buf[:someSize(rng)]
				n, err := f.r.Read(p)
				require.NoError(t, err)
				require.True(t, bytes.Equal(model.Next(len(p)), p[:n]), "seed %d, step %d", seed, step)
			case op < 15:
				f.w.Reclaim()
				require.LessOrEqual(t, f.memory.held, min(model.Len(), 1)*(model.Len()+2*MaxChunk+Unit))
			default:
				f.memory.most = (1 + rng.IntN(MaxChunk/Unit)) * Unit
			}
			if f.c.base.Load() != base {
				restarts++
			}
			require.Equal(t, model.Len() > 0, f.r.Waiting())
			require.Equal(t, model.Len() > 0, f.w.Backlog() > 0)
			require.Equal(t, written, f.w.tail)
		}
		assert.Positive(t, links, "seed %d never made a chain", seed)
		assert.Positive(t, restarts, "seed %d never restarted", seed)
		assert.Zero(t, f.rHost.rings.Load()+f.wHost.rings.Load(), "nobody asked for a ring")
	}
}

// The memory is the Go heap's here, so the race detector checks that the
// indices order every copy and every Put.
func TestConcurrentTransfer(t *testing.T) {
	const rounds = 16
	source, f := noise(rand.New(rand.NewPCG(0, 0)), 1<<20+1), newFixture(t)
	data, room := make(chan struct{}, 1), make(chan struct{}, 1)
	ring := func(bell chan struct{}) func() {
		return func() {
			select {
			case bell <- struct{}{}:
			default:
			}
		}
	}
	f.wHost.onRing, f.rHost.onRing = ring(data), ring(room)

	go func() {
		defer f.w.SetEnd(Finished)
		rng := rand.New(rand.NewPCG(1, 1))
		for range rounds {
			for rest := source; len(rest) > 0; {
				n, err := f.w.Write(rest[:min(len(rest), someSize(rng))], capacity)
				if !assert.NoError(t, err) {
					return
				}
				rest = rest[n:]
				if rng.IntN(4) == 0 {
					f.w.Reclaim()
					f.memory.most = rng.IntN(MaxChunk + 1)
				}
				if f.w.Blocked() {
					if f.w.WantRoom(); f.w.Blocked() {
						<-room
					}
				}
			}
		}
	}()

	rng, buf, total := rand.New(rand.NewPCG(2, 2)), make([]byte, testSize), 0
	for {
		want := source[total%len(source):]
		end := f.r.End()
		n, err := f.r.Read(buf[:min(len(want), 1+someSize(rng))])
		require.NoError(t, err)
		require.True(t, bytes.Equal(want[:n], buf[:n]), "after %d bytes", total)
		total += n
		if n > 0 {
			continue
		}
		if end != 0 {
			break
		}
		if f.r.WantData(); !f.r.Waiting() && f.r.End() == 0 {
			<-data
		}
	}
	require.Equal(t, rounds*len(source), total)
}
