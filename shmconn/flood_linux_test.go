package shmconn

import (
	"io"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/link"
)

// keepRinging rings at a sleeping victim, each time once it is asleep again, until it
// has woken most times or its call has ended.
func keepRinging(t *testing.T, victim, peer end, d link.Dir, call <-chan error, most int) (ended error) {
	for range most {
		peer.link.bell.Ring()
		select {
		case <-victim.link.sleeping[d]:
		case err := <-call:
			require.Error(t, err)
			return err
		case <-time.After(30 * time.Second):
			t.Fatal("a wake-up was lost")
		}
	}
	return nil
}

func TestEndlessRingingCostsABoundedNumberOfWakeUps(t *testing.T) {
	for _, first := range []link.Dir{link.Read, link.Write} {
		victim, peer := pair(t)
		near, far := pair(t)
		calls := blockBoth(t, victim, first)

		require.ErrorIs(t, keepRinging(t, victim, peer, first, calls[first], 2*drainEvery*maxIdleDrains), errFlood)
		require.ErrorIs(t, await(t, calls[1-first]), errFlood)

		transfer(t, near, far, 1000)
		transfer(t, far, near, 1000)
	}
}

func TestStrayRingsBetweenBytesAreForgiven(t *testing.T) {
	for name, move := range map[string]func(victim, peer end){
		"read":    func(victim, peer end) { transfer(t, peer, victim, 1) },
		"written": func(victim, peer end) { transfer(t, victim, peer, 1) },
	} {
		victim, peer := pair(t)
		for range 4 * maxIdleDrains {
			peer.link.bell.Ring()
			victim.link.bell.arms.Store(drainEvery)
			victim.link.bell.Check()
			move(victim, peer)
		}
		require.False(t, victim.link.bell.flooded.Load(), name)
	}
}

func TestWaitingInSilenceIsNoFlood(t *testing.T) {
	victim, peer := pair(t)
	for range 2 * drainEvery * maxIdleDrains {
		victim.link.Arm(link.Read)
		victim.link.bell.Check()
	}
	require.False(t, victim.link.bell.flooded.Load())
	transfer(t, peer, victim, 1)
}

// Before Linux 6.16 a socket cannot refuse descriptors.
func TestDescriptorsThatReachTheBellAreDropped(t *testing.T) {
	victim, peer := pair(t)
	_ = unix.SetsockoptInt(victim.link.bell.fd, unix.SOL_SOCKET, unix.SO_PASSRIGHTS, 1)
	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer r.Close()
	require.NoError(t, unix.Sendmsg(peer.link.bell.fd, []byte{0}, unix.UnixRights(int(w.Fd())), nil, 0))
	require.NoError(t, w.Close())

	read := start(victim.Read, 1)
	await(t, victim.link.sleeping[link.Read])
	require.NoError(t, keepRinging(t, victim, peer, link.Read, read, 2*drainEvery))
	require.Equal(t, io.EOF, await(t, start(r.Read, 1)), "the last copy of the pipe's other end is closed")
	send(t, peer, payload(1))
	require.NoError(t, await(t, read))
}
