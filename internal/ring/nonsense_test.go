package ring

import (
	"bytes"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestImpossibleTail(t *testing.T) {
	for name, tail := range map[string]uint64{
		"behind the head":  99,
		"one past full":    100 + capacity + 1,
		"half the numbers": 1 << 63,
		"the last number":  math.MaxUint64,
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.write(t, 100)
			f.read(t, 100)
			f.c.tail.Store(tail)
			require.True(t, f.r.Waiting(), "a sleeper must wake to see the error")
			n, err := f.r.Read(make([]byte, 1))
			require.ErrorIs(t, err, ErrIndex)
			require.Zero(t, n)
		})
	}
}

func TestImpossibleHead(t *testing.T) {
	for name, head := range map[string]uint64{
		"moved back":       99,
		"past the tail":    100 + capacity + 1,
		"half the numbers": 1 << 63,
		"the last number":  math.MaxUint64,
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.write(t, 100)
			f.read(t, 100)
			f.write(t, capacity)
			f.c.head.Store(head)
			require.True(t, f.w.Free() > 0, "a sleeper must wake to see the error")
			f.w.Trim()
			require.Zero(t, f.wHost.freed.Load())
			n, err := f.w.Write(make([]byte, 1))
			require.ErrorIs(t, err, ErrIndex)
			require.Zero(t, n)
		})
	}
}

// FuzzControl overwrites the control block between calls. Each three bytes of
// the script pick a call, its size, and a word to take from the noise.
func FuzzControl(f *testing.F) {
	rng := rand.New(rand.NewPCG(0, 0))
	f.Add([]byte{0}, noise(rng, 300))
	f.Add([]byte{0xff}, noise(rng, 300))
	f.Add([]byte{0, 0, 1, 0, 0, 0, 0, 0}, noise(rng, 300)) // plausible indices
	f.Add([]byte{0xff, 0xff, 2, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0}, noise(rng, 300))
	for range 8 {
		f.Add(noise(rng, ControlSize), noise(rng, 300))
	}
	buf := make([]byte, 256<<10)
	f.Fuzz(func(t *testing.T, garbage, script []byte) {
		x := newFixture(t)
		garbage = bytes.Repeat(append(garbage[:len(garbage):len(garbage)], make([]byte, 8-len(garbage)%8)...), 2)
		copy(x.control, garbage)
		for script = script[:min(len(script), 300)]; len(script) >= 3; script = script[3:] {
			p := buf[:1+int(script[1])<<(script[2]%11)]
			switch script[0] % 5 {
			case 0:
				waiting := x.r.Waiting()
				n, err := x.r.Read(p)
				require.LessOrEqual(t, n, len(p))
				require.Equal(t, waiting, n > 0 || err != nil, "a caller would spin or oversleep")
			case 1:
				room := x.w.Free() > 0
				n, err := x.w.Write(p)
				require.LessOrEqual(t, n, min(len(p), capacity))
				require.False(t, room && n == 0 && err == nil, "a caller would spin")
			case 2:
				x.w.Trim()
			default:
				words := [...]int{0, 8, line, 2 * line, 2*line + 8}
				copy(x.control[words[int(script[1])%len(words)]:][:8], garbage[int(script[2])*8%len(garbage):])
			}
			require.LessOrEqual(t, x.w.Spread(), testSize)
		}
	})
}
