package shmconn

import (
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/handshake"
	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/peering"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/sys/memfd"
	"github.com/l5net/l5/internal/sys/sock"
	"github.com/l5net/l5/internal/wire"
)

type holdings struct{ mappings, descriptors, buffers, mapped int64 }

func held(t *testing.T) holdings {
	maps, err := os.ReadFile("/proc/self/maps")
	require.NoError(t, err)
	return holdings{
		budget.Mappings.Used(), budget.Descriptors.Used(), budget.Buffers.Used(),
		min(int64(strings.Count(string(maps), "memfd:l5net ")), 1), // the kernel joins neighbours
	}
}

const ringSize = peering.RingSize

// segment returns a file with one slot.
func segment(t *testing.T, ringSize int64) int {
	fd, err := memfd.Create(64<<10 + 2*ringSize)
	require.NoError(t, err)
	return fd
}

func closing(t *testing.T, fd int) int {
	t.Cleanup(func() { sock.CloseFD(fd) })
	return fd
}

func params(ringSize uint32) []byte { return wire.Segment{RingSize: ringSize, Slots: 1}.Append(nil) }

func TestCloseGivesEverythingBack(t *testing.T) {
	a, b := pair(t)
	send(t, a, payload(burst))
	send(t, b, payload(burst))
	require.Greater(t, held(t).buffers, int64(2*burst))
	require.NoError(t, a.Close())
	require.NoError(t, b.Close())
	require.Eventually(t, func() bool { return held(t) == holdings{} }, time.Minute, 10*time.Millisecond)
}

func TestAbortGivesEverythingBackAndResetsAPeerThatCommitted(t *testing.T) {
	dialer, listener := pendings(t)
	a := commit(t, dialer)
	read := start(a.Read, 1)
	await(t, a.link.sleeping[link.Read])
	listener.Abort()
	listener.socket.Close()
	require.ErrorIs(t, await(t, read), syscall.ECONNRESET)
	require.NoError(t, a.Close())
	require.Zero(t, held(t))
}

func TestASpentBudgetRefusesBothEnds(t *testing.T) {
	const all = 1<<62 + 1
	terms := handshake.Terms{Params: params(ringSize), FD: closing(t, segment(t, ringSize))}
	for name, b := range map[string]*budget.Budget{
		"address space": budget.AddressSpace,
		"mappings":      budget.Mappings, "descriptors": budget.Descriptors, "buffer bytes": budget.Buffers,
	} {
		dialer, listener := sessions(t)
		b.Add(all)
		_, _, offerErr := (driver{}).Offer(listener)
		_, joinErr := (driver{}).Join(t.Context(), dialer, terms)
		b.Add(-all)
		for _, err := range []error{offerErr, joinErr} {
			require.ErrorIs(t, err, reason.ErrLimit)
			require.ErrorContains(t, err, name)
		}
		require.Zero(t, held(t), name)
	}
}

func TestBadOffersAreRefused(t *testing.T) {
	good := closing(t, segment(t, ringSize))
	unsealed, err := unix.MemfdCreate("test", unix.MFD_CLOEXEC)
	require.NoError(t, err)
	defer sock.CloseFD(unsealed)
	require.NoError(t, unix.Ftruncate(unsealed, 64<<10+2*ringSize))

	for name, c := range map[string]struct {
		params []byte
		fd     int
		reason reason.Kind
		text   string
	}{
		"no terms":          {nil, good, reason.ErrHandshake, "malformed"},
		"cut terms":         {params(ringSize)[:3], good, reason.ErrHandshake, "malformed"},
		"no ring":           {params(0), good, reason.ErrHandshake, "a ring of 0 bytes"},
		"part of a region":  {params(3 << 19), good, reason.ErrHandshake, "a ring of 1572864 bytes"},
		"too large":         {params(128 << 20), good, reason.ErrHandshake, "a ring of 134217728 bytes"},
		"overflows 32 bits": {params(1 << 31), good, reason.ErrHandshake, "a ring of 2147483648 bytes"},
		"no slot":           {wire.Segment{RingSize: ringSize}.Append(nil), good, reason.ErrHandshake, "0 slots"},
		"too many slots":    {wire.Segment{RingSize: ringSize, Slots: 4097}.Append(nil), good, reason.ErrHandshake, "4097 slots"},
		"a shorter file":    {params(2 * ringSize), good, reason.ErrHandshake, "the file has"},
		"an unsealed file":  {params(ringSize), unsealed, reason.ErrHandshake, "not sealed"},
		"no file":           {params(ringSize), sock.NoFD, reason.ErrSystem, "did not arrive"},
	} {
		t.Run(name, func(t *testing.T) {
			dialer, _ := sessions(t)
			p, err := (driver{}).Join(t.Context(), dialer, handshake.Terms{Params: c.params, FD: c.fd})
			require.ErrorIs(t, err, c.reason)
			require.ErrorContains(t, err, c.text)
			require.Nil(t, p)
			require.Zero(t, held(t))
		})
	}
}

func TestOtherRingSizesAreJoined(t *testing.T) {
	for _, size := range []int{2 << 20, 64 << 20} {
		dialer, _ := sessions(t)
		p, err := (driver{}).Join(t.Context(), dialer, handshake.Terms{Params: params(uint32(size)), FD: segment(t, int64(size))})
		require.NoError(t, err)
		l := p.Commit()
		n, err := l.TryWrite(make([]byte, 2<<20))
		l.Close(false)
		require.NoError(t, err)
		require.InDelta(t, min(2<<20, size-1<<20), n, 1<<10)
	}
}
