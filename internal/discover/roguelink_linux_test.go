package discover_test

import (
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/ring"
	"github.com/l5net/l5/internal/test/testenv"
)

func TestNoiseInTheControlBlocksWhileTrafficRuns(t *testing.T) {
	const (
		tail, base, first, head, homeLink            = 0, 8, 16, 128, ring.ControlSize - 64
		end, dataWanted, roomWanted, cut, readBuffer = 256, 260, 264, 272, 280
	)
	for name, offsets := range map[string][]int{
		"tail": {tail, tail + 4}, "base": {base, base + 4}, "head": {head, head + 4}, "end": {end}, "cut": {cut},
		"chunks": {first, first + 4, homeLink},
		"flags":  {dataWanted, roomWanted, readBuffer},
		"all":    {tail, base, first, head, end, dataWanted, roomWanted, cut, readBuffer},
	} {
		t.Run(name, func(t *testing.T) {
			asEachRogue(t, func(t *testing.T, r *rogue, s *server) {
				r.converse()
				calls := []<-chan error{untilError(r.victim.Read, 5000), untilError(r.victim.Write, 70_000)}
				eventually(t, "the victim writes", r.rx.Waiting)

				rng, buf := rand.New(rand.NewPCG(1, uint64(len(name)))), make([]byte, 64<<10)
				for step := range 300 {
					// The noise misleads the mock's own ends too.
					_, _ = r.tx.Write(buf[:rng.IntN(len(buf))], rogueRing)
					_, _ = r.rx.Read(buf[:rng.IntN(len(buf))])
					word := r.mem[recordsAt+controlsAt+rng.IntN(2)*ring.ControlSize+offsets[rng.IntN(len(offsets))]:]
					// Small errors come first: they pass for the truth longest.
					binary.NativeEndian.PutUint32(word, binary.NativeEndian.Uint32(word)^rng.Uint32()>>(31-step/10))
					r.Ring()
					if runtime.Gosched(); step%100 == 50 {
						s.healthy()
					}
				}

				require.NoError(t, r.side.Close())
				endings := []error{link.ErrCorrupt, io.EOF, syscall.ECONNRESET, syscall.EPIPE}
				for _, call := range calls {
					err := testenv.Await(t, call)
					require.True(t, slices.ContainsFunc(endings, func(e error) bool { return errors.Is(err, e) }), "%v", err)
				}
			})
		})
	}
}

func TestRingingWithoutEnd(t *testing.T) {
	asEachRogue(t, func(t *testing.T, r *rogue, _ *server) {
		read, deadline := untilError(r.victim.Read, 1), time.Now().Add(testenv.Patience)
		for taken := 0; len(read) == 0; runtime.Gosched() {
			if r.tryRing() {
				taken++
				require.Less(t, taken, 50_000, "the victim goes on taking rings")
				continue
			}
			// A full socket wakes nobody, which costs the victim nothing. An
			// earlier deadline sends it back to its bell.
			deadline = deadline.Add(-time.Microsecond)
			require.NoError(t, r.victim.SetReadDeadline(deadline))
		}
		err := testenv.Await(t, read)
		require.ErrorIs(t, err, link.ErrCorrupt)
		require.ErrorContains(t, err, "ringing")
	})
}

// The flag belongs to an open file, and the ends keep none in common.
func TestClearingNonblockOnEveryDescriptor(t *testing.T) {
	asEachRogue(t, func(t *testing.T, r *rogue, _ *server) {
		require.NoError(t, unix.SetNonblock(r.file, false))
		r.onBell(func(fd int) { require.NoError(t, unix.SetNonblock(fd, false)) })

		// The victim drains an empty bell, and rings a full one.
		for range 20 {
			require.NoError(t, r.victim.SetReadDeadline(time.Now().Add(500*time.Microsecond)))
			require.ErrorIs(t, testenv.Await(t, untilError(r.victim.Read, 1)), os.ErrDeadlineExceeded)
		}
		require.NoError(t, r.victim.SetReadDeadline(time.Time{}))
		for range 1000 {
			r.rx.WantData()
			r.converse()
		}

		read := untilError(r.victim.Read, 1)
		require.NoError(t, r.victim.Close())
		require.ErrorIs(t, testenv.Await(t, read), net.ErrClosed)
	})
}

func TestResizingTheSegmentFails(t *testing.T) {
	asEachRogue(t, func(t *testing.T, r *rogue, _ *server) {
		require.ErrorIs(t, unix.Ftruncate(r.file, 0), syscall.EPERM)
		// Holes are allowed, and read as zeros.
		require.NoError(t, unix.Fallocate(r.file, unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, 0, rogueSegment))
		r.converse()
	})
}
