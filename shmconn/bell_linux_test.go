package shmconn

import (
	"math/rand/v2"
	"os"
	"regexp"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/link"
)

// rings returns how many have reached e and are not drained.
func rings(t *testing.T, e end) int {
	n, err := unix.IoctlGetInt(e.bell, unix.SIOCINQ)
	require.NoError(t, err)
	return n
}

// isParked reports whether a call waits at a peering's socket.
func isParked() bool {
	stacks := make([]byte, 1<<20)
	return regexp.MustCompile(`\[IO wait.*\n(.+\n)*.*peering\.`).Match(stacks[:runtime.Stack(stacks, true)])
}

func TestNoRingWhileNobodySleeps(t *testing.T) {
	a, b := pair(t)
	for _, size := range []int{1, 64, 100_000, capacity} {
		transfer(t, a, b, size)
		transfer(t, b, a, size)
	}
	require.Zero(t, rings(t, a)+rings(t, b))

	read := start(b.Read, 1)
	await(t, b.link.sleeping[link.Read])
	require.Eventually(t, isParked, time.Minute, time.Millisecond)
	send(t, a, payload(1))
	require.NoError(t, await(t, read))
	transfer(t, a, b, 64)
	require.Equal(t, 1, rings(t, b))
}

// Far more rings pass than the socket holds, and either direction may be the one
// at the bell when the other's ring comes.
func TestBothDirectionsParkedLoseNoWakeUp(t *testing.T) {
	const rounds, piece = 5000, 32 << 10
	a, b := pair(t)
	a.link.mustPark = true
	require.NoError(t, unix.SetsockoptInt(b.bell, unix.SOL_SOCKET, unix.SO_SNDBUF, 1)) // the smallest
	send(t, a, make([]byte, capacity))

	done := [2]chan error{make(chan error, 2*rounds), make(chan error, 2*rounds)}
	repeat := func(d link.Dir, call func([]byte) (int, error), buf []byte) {
		for err := error(nil); err == nil; done[d] <- err {
			_, err = call(buf)
		}
	}
	go repeat(link.Read, a.Read, make([]byte, 1))
	go repeat(link.Write, a.Write, make([]byte, piece))

	rng, buf := rand.New(rand.NewPCG(1, 1)), make([]byte, piece)
	asleep := [2]bool{}
	for range rounds {
		for d := range asleep {
			if !asleep[d] {
				await(t, a.link.sleeping[d])
				asleep[d] = true
			}
		}
		woken := [][]link.Dir{{link.Read}, {link.Write}, {link.Read, link.Write}, {link.Write, link.Read}}[rng.IntN(4)]
		for _, d := range woken {
			if d == link.Read {
				send(t, b, buf[:1])
			} else {
				n, err := b.Read(buf)
				require.NoError(t, err)
				require.Equal(t, piece, n)
			}
		}
		for _, d := range woken {
			require.NoError(t, await(t, done[d]))
			asleep[d] = false
		}
	}
}

// The ring has space, but too little to offer to a callback.
func TestARawWriteWithoutRoomAsksForARing(t *testing.T) {
	a, b := pair(t)
	send(t, a, payload(capacity-1000))
	raw, err := a.Conn.(syscall.Conn).SyscallConn()
	require.NoError(t, err)
	wrote := start(func(p []byte) (int, error) {
		return 0, raw.Write(func(fd uintptr) bool {
			n, _ := unix.Write(int(fd), p)
			return n > 0
		})
	}, 1)
	require.Eventually(t, a.link.armed[link.Write].Load, 30*time.Second, time.Millisecond)
	receive(t, b, payload(capacity-1000))
	require.NoError(t, await(t, wrote))
	receive(t, b, []byte{0})
}

func TestADeadlineReachesEitherSleeperAndSparesTheOther(t *testing.T) {
	for _, first := range []link.Dir{link.Read, link.Write} {
		a, b := pair(t)
		calls := blockBoth(t, a, first)
		require.NoError(t, a.SetWriteDeadline(time.Now().Add(time.Millisecond)))
		require.ErrorIs(t, await(t, calls[link.Write]), os.ErrDeadlineExceeded)
		send(t, b, payload(1))
		require.NoError(t, await(t, calls[link.Read]))
	}
}
