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

// Each read wakes a writer that is still far above its new depth.
func TestASlowReaderOfALongBacklogIsNoFlood(t *testing.T) {
	const conns, piece = 4, 32 << 10
	dialer, listener := pair(t)
	var writers, readers []end
	var wrote []<-chan error
	for range conns {
		a, b := next(t, dialer, listener)
		send(t, a, make([]byte, capacity))
		a.link.SetBuffer(link.Write, 1)
		a.link.mustPark = true
		writers, readers, wrote = append(writers, a), append(readers, b), append(wrote, start(a.Write, 1))
	}
	for range capacity/piece - 4 {
		for i, a := range writers {
			await(t, a.link.sleeping[link.Write])
			receive(t, readers[i], make([]byte, piece))
		}
	}
	for i, b := range readers {
		receive(t, b, make([]byte, 4*piece+1))
		require.NoError(t, await(t, wrote[i]))
	}
}

func TestAPeerThatWasCutOffStillReadsWhatWasWritten(t *testing.T) {
	victim, peer := pair(t)
	near, far := next(t, victim, peer)
	send(t, near, payload(1000))
	require.NoError(t, near.Close())
	read := start(victim.Read, 1)
	await(t, victim.link.sleeping[link.Read])
	require.ErrorIs(t, keepRinging(t, victim, peer, link.Read, read, 1000), errFlood)
	require.NoError(t, victim.Close())
	receive(t, far, payload(1000))
}

func TestSettingOneReadBufferAgainAndAgainIsNoFlood(t *testing.T) {
	a, b := pair(t)
	b.link.SetBuffer(link.Read, 1)
	wrote := start(a.Write, burst)
	await(t, a.link.sleeping[link.Write])
	for range 1000 {
		b.link.SetBuffer(link.Read, 1)
	}
	require.Zero(t, rings(t, a))
	receive(t, b, make([]byte, burst))
	require.NoError(t, await(t, wrote))
}
