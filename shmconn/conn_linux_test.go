package shmconn

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/ring"
)

func TestImpossibleIndexEndsThatConnectionAlone(t *testing.T) {
	const controls, headOffset = 4<<10 + 256, 128 // slot 0's, in the table
	for name, offset := range map[string]int{
		"tail": controls + ring.ControlSize,
		"head": controls + headOffset,
	} {
		for _, first := range []link.Dir{link.Read, link.Write} {
			t.Run(fmt.Sprint(name, first), func(t *testing.T) {
				victim, peer := pair(t)
				near, far := next(t, victim, peer)
				calls := blockBoth(t, victim, first)

				_, file := peer.link.slot.Terms()
				_, err := syscall.Pwrite(file, binary.NativeEndian.AppendUint64(nil, 1<<40), int64(offset))
				require.NoError(t, err)
				peer.link.slot.Ring()

				for _, err := range []error{
					await(t, calls[link.Read]), await(t, calls[link.Write]),
					await(t, start(victim.Read, 1)), await(t, start(victim.Write, 1)),
				} {
					require.IsType(t, &net.OpError{}, err)
					require.ErrorIs(t, err, link.ErrCorrupt)
					require.ErrorContains(t, err, "l5net: the peer corrupted the connection: impossible ring index")
				}
				require.NoError(t, victim.Close())
				require.ErrorIs(t, await(t, start(peer.Write, 1)), syscall.ECONNRESET)

				transfer(t, near, far, 1000)
				transfer(t, far, near, 1000)
			})
		}
	}
}

func TestDeathWakesBothSleepers(t *testing.T) {
	for _, first := range []link.Dir{link.Read, link.Write} {
		a, b := pair(t)
		calls := blockBoth(t, a, first)
		require.NoError(t, syscall.Shutdown(b.bell, syscall.SHUT_RDWR)) // no mark in the rings
		require.Equal(t, io.EOF, await(t, calls[link.Read]))
		require.ErrorIs(t, await(t, calls[link.Write]), syscall.ECONNRESET)
	}
}

func TestNoAllocationPerMessage(t *testing.T) {
	for name, c := range map[string]struct {
		mustPark bool
		timeout  time.Duration
	}{
		"as it comes":             {},
		"parking":                 {mustPark: true},
		"parking with a deadline": {mustPark: true, timeout: time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			a, b := pair(t)
			a.link.mustPark, b.link.mustPark = c.mustPark, c.mustPark
			go func() { _, _ = io.Copy(b.Conn, b.Conn) }()
			buf := make([]byte, 64)
			var err error
			// AllocsPerRun rounds down, so a run spans several drains of the bell.
			allocs := testing.AllocsPerRun(50, func() {
				for i := 0; i < 16 && err == nil; i++ {
					if c.timeout != 0 {
						_ = a.SetDeadline(time.Now().Add(c.timeout))
					}
					if _, err = a.Write(buf); err == nil {
						_, err = io.ReadFull(a.Conn, buf)
					}
				}
			})
			require.NoError(t, err)
			require.Zero(t, allocs)
			if c.mustPark {
				await(t, a.link.sleeping[link.Read])
			}
		})
	}
}
