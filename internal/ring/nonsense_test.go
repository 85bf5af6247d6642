package ring

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestImpossibleTail(t *testing.T) {
	for name, tail := range map[string]uint64{
		"behind the head":  99,
		"too far ahead":    100 + maxUnread + 1,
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
			f.w.Block()
			f.c.head.Store(head)
			require.False(t, f.w.Blocked(), "a sleeper must wake to see the error")
			f.w.Reclaim()
			f.w.Cut(0)
			require.GreaterOrEqual(t, f.memory.held, capacity)
			n, err := f.w.Write(make([]byte, 1), capacity)
			require.ErrorIs(t, err, ErrIndex)
			require.Zero(t, n)
		})
	}
}

func TestImpossibleChunk(t *testing.T) {
	for name, chunk := range map[string]Chunk{
		"empty":           Unit,
		"too large":       ChunkAt(0, MaxChunk+Unit),
		"past the memory": ChunkAt(1<<40, Unit),
		"negative":        1<<63 | 1,
	} {
		for _, linked := range []bool{false, true} {
			t.Run(fmt.Sprint(name, linked), func(t *testing.T) {
				f, intact := newFixture(t), 0
				f.write(t, 1)
				if f.write(t, 1500); linked {
					intact = Home.capacity()
					binary.NativeEndian.PutUint64(f.c.home[intact:], uint64(chunk))
				} else {
					f.c.first.Store(uint64(chunk))
				}
				n, err := f.r.Read(make([]byte, 2000))
				require.ErrorIs(t, err, ErrIndex)
				require.Equal(t, intact, n)
			})
		}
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
				n, err := x.w.Write(p, capacity)
				require.LessOrEqual(t, n, len(p))
				require.True(t, n == len(p) || err != nil || x.w.Blocked(), "a caller would spin")
			case 2:
				x.w.Reclaim()
			default:
				words := [...]int{0, 8, 16, line, 2 * line, 2*line + 8, 2*line + 16, ControlSize - linkSize}
				copy(x.control[words[int(script[1])%len(words)]:][:8], garbage[int(script[2])*8%len(garbage):])
			}
			require.LessOrEqual(t, x.memory.held, capacity*5/4+2*MaxChunk)
		}
	})
}
