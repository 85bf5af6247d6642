package peering

import (
	"encoding/binary"
	"fmt"
	"os"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/pool"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/ring"
	"github.com/l5net/l5/internal/sys/sock"
)

func TestAWithdrawalBeatsALaterClaim(t *testing.T) {
	p := newPair(t)
	s, a := p.announce(1)
	won, why := s.Settle()
	require.False(t, won)
	require.NoError(t, why)
	require.True(t, p.listener.Set.Find(from(1))[0].Withdrawn())
	require.False(t, p.listener.Set.Pending())

	again, _ := p.announce(2)
	require.Same(t, s, again)
	_, err := a.Claim(false)
	require.ErrorIs(t, err, ErrWithdrawn)
	require.False(t, again.Answered(), "the claim was for the slot's earlier use")
}

func TestADeclineCarriesItsReason(t *testing.T) {
	p := newPair(t)
	s, _ := p.announce(7)
	require.Equal(t, from(7), p.listener.Set.DeclineAll(reason.ErrLimit.With("full\n" + strings.Repeat("x", 300)))[0])
	require.True(t, s.Answered())
	won, why := s.Settle()
	require.False(t, won)
	require.ErrorIs(t, why, reason.ErrLimit)
	require.ErrorContains(t, why, "at the peer: full?xxx")
	require.Empty(t, p.listener.Set.Find(from(7)))
}

func TestASpentBudgetDeclines(t *testing.T) {
	p := newPair(t)
	s, a := p.announce(1)
	budget.Mappings.Add(1 << 40)
	_, claimErr := a.Claim(false)
	_, why := s.Settle()
	budget.Mappings.Add(-1 << 40)
	require.ErrorIs(t, claimErr, reason.ErrLimit)
	require.ErrorIs(t, why, reason.ErrLimit)
}

func TestASlotIsUsedAgainOnlyWhenBothEndsHaveLetGo(t *testing.T) {
	p := newPair(t)
	dialed, accepted := p.connect()
	say(t, dialed, "last words")
	other, _ := p.connect()
	require.NotSame(t, dialed, other)
	require.Equal(t, "last words", heard(t, accepted))

	say(t, accepted, "never read")
	again, _ := p.connect()
	require.Same(t, dialed, again)
	require.Empty(t, heard(t, again))
	_, rx := again.Rings()
	require.Zero(t, rx.End())
}

func backed(t *testing.T, p *Peering) int {
	var st unix.Stat_t
	require.NoError(t, unix.Fstat(p.file, &st))
	return int(st.Blocks) * 512
}

func TestASweepSparesUnreadBytesAndThenFreesAll(t *testing.T) {
	text := strings.Repeat("0123456", 100_000)
	for name, writer := range map[string]end{"dialer": dialer, "listener": listener} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t)
			var s [2]*Slot
			s[dialer], s[listener] = p.connect()
			before := backed(t, p.dialer)
			say(t, s[writer], text)
			Sweep()
			require.Equal(t, text, heard(t, s[writer.other()]))
			say(t, s[writer.other()], text)
			p.dialer.Recount(true)
			p.listener.Recount(true)
			require.Equal(t, before, backed(t, p.dialer))
		})
	}
}

func TestAListenersSweepSparesTheSlotsNextUse(t *testing.T) {
	p := newPair(t)
	dialed, accepted := p.connect()
	say(t, dialed, "old")
	say(t, accepted, "old")
	s, a := p.announce(2)
	Sweep()
	accepted, err := a.Claim(false)
	require.NoError(t, err)
	won, _ := s.Settle()
	require.True(t, won)
	say(t, s, "new")
	require.Equal(t, "new", heard(t, accepted))
}

func TestAnUnusedPeeringClosesByItself(t *testing.T) {
	p := newPair(t)
	say(t, p.first[dialer], "")
	say(t, p.first[listener], "")
	usable, _ := p.dialer.Usable()
	require.True(t, usable)
	eventually(t, "both ends close", func() bool { return p.dialer.isClosed() && p.listener.isClosed() })
}

func TestARetiredPeeringServesWhatWasAnnounced(t *testing.T) {
	for name, retire := range map[string]func(*Set){
		"idle":     func(*Set) { Sweep() },
		"new door": func(s *Set) { s.SetDoor("@other") },
		"closed":   (*Set).Retire,
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t)
			s, a := p.announce(1)
			say(t, p.first[listener], "")
			retire(p.listener.Set)

			_, err := p.dialer.Announce(from(2), false)
			require.ErrorIs(t, err, errRetired)
			usable, _ := p.dialer.Usable()
			require.False(t, usable)

			accepted, err := a.Claim(false)
			require.NoError(t, err)
			say(t, accepted, "served")
			require.True(t, p.listener.isClosed())
			won, _ := s.Settle()
			require.True(t, won)
			require.Equal(t, "served", heard(t, s))
		})
	}
}

func TestTheFileSizeLimitBoundsTheSlots(t *testing.T) {
	var limit unix.Rlimit
	require.NoError(t, unix.Getrlimit(unix.RLIMIT_FSIZE, &limit))
	require.NoError(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 28 << 20, Max: limit.Max}))
	p := newPair(t)
	require.NoError(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &limit))
	p.connect()
	_, err := p.dialer.Announce(from(2), false)
	require.ErrorIs(t, err, errFull)
	usable, _ := p.dialer.Usable()
	require.False(t, usable, "the next dial makes another peering")
}

func TestADisownedPeeringLeavesItsSocket(t *testing.T) {
	a, b, err := sock.Pair()
	require.NoError(t, err)
	defer a.Close()
	defer b.Close()
	first, err := Offer(b, Origin{Set: new(Set)})
	require.NoError(t, err)
	first.header.inboxes[dialer].asleep.Store(1)
	first.Disown()
	require.True(t, first.isClosed())
	require.False(t, a.Readable(), "neither a ring nor a hang-up")
}

// Other releases read these bytes, so the file never changes.
func TestGoldenSegment(t *testing.T) {
	if binary.NativeEndian.Uint16([]byte{1, 0}) != 1 || os.Getpagesize() != ring.Unit {
		t.Skip("the file has little-endian numbers, and chunks of 4 KiB pages")
	}
	require.EqualValues(t, recordSize, unsafe.Sizeof(record{}))
	p := newPair(t)
	p.listener.Set.SetAlone(true)
	dialed, accepted := p.connect()
	tx, _ := dialed.Rings()
	back, rx := accepted.Rings()
	write := func(w *pool.Writer, text string) {
		w.Lock()
		defer w.Unlock()
		_, err := w.Write([]byte(text), link.MaxDepth)
		require.NoError(t, err)
	}
	for _, step := range []struct{ write, read int }{{400, 400}, {960, 3}} {
		write(tx, string(make([]byte, step.write)))
		_, err := rx.Read(make([]byte, step.read))
		require.NoError(t, err)
	}
	write(tx, "question")
	dialed.SetParked(true)
	rx.SetBuffer(1 << 16)
	rx.WantData()
	tx.SetEnd(ring.Finished)
	write(back, "reply")
	write(back, string(make([]byte, 200_000)))
	back.Lock()
	back.Cut(0)
	back.Block()
	back.Unlock()
	back.SetEnd(ring.Closed | ring.Aborted)
	back.WantRoom()
	rx.WantData()
	p.dialer.header.inboxes[dialer].asleep.Store(1)

	_, refused := p.announce(2)
	refused.Decline(reason.ErrLimit.With("full"))
	_, err := p.dialer.Announce(from(3), true)
	require.NoError(t, err)
	p.listener.Set.Retire()

	var want, got []string
	note := func(mem []byte, offset int64) {
		for at := 0; at < len(mem); at += 8 {
			if word := binary.BigEndian.Uint64(mem[at:]); word != 0 {
				got = append(got, fmt.Sprintf("%d %016x", offset+int64(at), word))
			}
		}
	}
	note(p.dialer.table[:64<<10], 0)
	for _, offset := range []int64{p.dialer.Out.Start, p.listener.Out.Start} {
		mem := make([]byte, 2*pool.RegionSize)
		_, err := unix.Pread(p.dialer.file, mem, offset)
		require.NoError(t, err)
		note(mem, offset)
	}
	text, err := os.ReadFile("testdata/v2/segment.txt")
	require.NoError(t, err)
	for line := range strings.Lines(string(text)) {
		line, _, _ = strings.Cut(line, "#")
		if fields := strings.Fields(line); len(fields) > 0 {
			want = append(want, strings.Join(fields, " "))
		}
	}
	require.Equal(t, want, got)
}

func TestOnePeeringOffersOneSlotForAConnection(t *testing.T) {
	p := newPair(t)
	var all []*Slot
	for range 10 {
		s, _ := p.announce(1)
		all = append(all, s)
	}
	_, _ = all[0].Settle()
	require.Equal(t, all[1].index, p.listener.Set.Find(from(1))[0].index, "the first that stands")
}
