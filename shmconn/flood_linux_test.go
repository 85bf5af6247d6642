package shmconn

import (
	"io"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/sys/sock"
)

// keepRinging rings at a sleeping victim, each time once it is asleep again, until it
// has woken most times or its call has ended.
func keepRinging(t *testing.T, victim, peer end, d link.Dir, call <-chan error, most int) (ended error) {
	for range most {
		peer.link.slot.Ring()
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

		require.ErrorIs(t, keepRinging(t, victim, peer, first, calls[first], 1000), errFlood)
		require.ErrorIs(t, await(t, calls[1-first]), errFlood)

		transfer(t, near, far, 1000)
		transfer(t, far, near, 1000)
	}
}

func TestStrayRingsBetweenBytesAreForgiven(t *testing.T) {
	victim, peer := pair(t)
	near, far := next(t, victim, peer)
	read := start(victim.Read, 1)
	await(t, victim.link.sleeping[link.Read])
	for _, ends := range [][2]end{{near, far}, {far, near}} {
		for range 10 {
			require.NoError(t, keepRinging(t, victim, peer, link.Read, read, 100))
			transfer(t, ends[0], ends[1], 1)
		}
	}
}

func TestWaitingInSilenceIsNoFlood(t *testing.T) {
	victim, peer := pair(t)
	read, deadline := start(victim.Read, 1), time.Now().Add(time.Hour)
	for range 1000 {
		await(t, victim.link.sleeping[link.Read])
		deadline = deadline.Add(-time.Second) // an earlier one sends it back to the bell
		require.NoError(t, victim.SetReadDeadline(deadline))
	}
	send(t, peer, payload(1))
	require.NoError(t, await(t, read))
}

// Before Linux 6.16 a socket cannot refuse descriptors.
func TestDescriptorsThatReachTheBellAreDropped(t *testing.T) {
	victim, peer := pair(t)
	_ = unix.SetsockoptInt(victim.bell, unix.SOL_SOCKET, unix.SO_PASSRIGHTS, 1)
	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer r.Close()
	require.NoError(t, unix.Sendmsg(peer.bell, []byte{0}, unix.UnixRights(int(w.Fd())), nil, 0))
	require.NoError(t, w.Close())

	read := start(victim.Read, 1)
	await(t, victim.link.sleeping[link.Read])
	dropped := start(r.Read, 1)
	require.Eventually(t, func() bool { return sock.SendByte(peer.bell) == 0 && len(dropped) > 0 }, time.Minute, time.Millisecond)
	require.Equal(t, io.EOF, await(t, dropped), "the last copy of the pipe's other end is closed")
	send(t, peer, payload(1))
	require.NoError(t, await(t, read))
}
