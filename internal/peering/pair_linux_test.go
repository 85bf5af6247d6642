package peering

import (
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/sys/sock"
	"github.com/l5net/l5/internal/wire"
)

// A pair is both ends of a committed peering, each with its first slot open.
type pair struct {
	t                *testing.T
	dialer, listener *Peering
	first            [2]*Slot // by end
}

// newPair closes whatever is still open at the test's end, and asserts that this
// gives everything back.
func newPair(t *testing.T) *pair {
	a, b, err := sock.Pair()
	require.NoError(t, err)
	set := new(Set)
	set.SetDoor("@door")
	offered, err := Offer(b, Origin{Set: set, Door: "@door"})
	require.NoError(t, err)
	segment, file := offered.Terms()
	file, err = unix.FcntlInt(uintptr(file), unix.F_DUPFD_CLOEXEC, 0)
	require.NoError(t, err)
	joined, err := Join(a, Origin{Set: new(Set), Door: "@door"}, segment, file)
	require.NoError(t, err)
	joined.Commit()
	offered.Commit()
	p := &pair{t, joined.Peering, offered.Peering, [2]*Slot{joined, offered}}
	t.Cleanup(func() {
		for _, e := range []*Peering{p.dialer, p.listener} {
			for _, s := range e.bell.slots {
				if s != nil && e.isOpen(s.index) {
					s.Abort()
				}
			}
		}
		Sweep()
		Sweep() // each end may have waited for the other
		for _, e := range []*Peering{p.dialer, p.listener} {
			require.True(t, e.isClosed())
			require.Empty(t, e.Set.members)
		}
		require.Zero(t, budget.Descriptors.Used()+budget.Mappings.Used()+budget.AddressSpace.Used()+budget.Buffers.Used())
		require.Empty(t, lingerers.all)
	})
	return p
}

func (p *Peering) isClosed() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.closed
}

func from(port int) wire.Knock {
	return wire.Knock{
		Source: netip.AddrPortFrom(netip.MustParseAddr("127.0.0.1"), uint16(port)),
		Target: netip.MustParseAddrPort("[fd00::2]:80"),
	}
}

func (p *pair) announce(port int) (*Slot, Announcement) {
	p.t.Helper()
	s, err := p.dialer.Announce(from(port), false)
	require.NoError(p.t, err)
	found := p.listener.Set.Find(from(port))
	require.Len(p.t, found, 1)
	return s, found[0]
}

// connect returns the two ends of a later connection.
func (p *pair) connect() (dialed, accepted *Slot) {
	p.t.Helper()
	dialed, a := p.announce(1)
	accepted, err := a.Claim(false)
	require.NoError(p.t, err)
	won, _ := dialed.Settle()
	require.True(p.t, won)
	return dialed, accepted
}

// say writes text as a new connection's first bytes, and releases the slot.
func say(t *testing.T, s *Slot, text string) {
	tx, _ := s.Rings()
	tx.Lock()
	_, err := tx.Write([]byte(text), link.MaxDepth)
	tx.Unlock()
	require.NoError(t, err)
	s.Close(false)
}

func heard(t *testing.T, s *Slot) string {
	_, rx := s.Rings()
	buf := make([]byte, 1<<20)
	n, err := rx.Read(buf)
	require.NoError(t, err)
	return string(buf[:n])
}

func await[T comparable](t *testing.T, event <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-event:
	case <-time.After(30 * time.Second):
		t.Fatal("a wake-up was lost")
	}
	return v
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	require.Eventually(t, done, 30*time.Second, time.Millisecond, what)
}
