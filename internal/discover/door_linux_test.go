package discover_test

import (
	"net"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/discover"
	"github.com/l5net/l5/internal/peering"
	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/internal/wire"
	"github.com/l5net/l5/l5net"
)

// held reports whether a socket listens at name, without calling there.
func held(name string) bool {
	table, _ := os.ReadFile("/proc/net/unix")
	for line := range strings.Lines(string(table)) {
		const listening = "00010000"
		if f := strings.Fields(line); len(f) == 8 && f[3] == listening && f[7] == name {
			return true
		}
	}
	return false
}

func TestNameIsTakenOverInAGracefulRestart(t *testing.T) {
	old := newServer(t)
	file, err := old.Listener.(interface{ File() (*os.File, error) }).File()
	require.NoError(t, err)
	defer file.Close()
	inherited, err := net.FileListener(file)
	require.NoError(t, err)
	heir := &server{t: t, Listener: l5net.Wrap(inherited)}
	defer heir.Close()

	for _, s := range []*server{old, heir} { // only the one in Accept takes a connection
		accept := testenv.Go(t, s.Accept)
		testenv.OnSHM(t, testenv.Dial(t, l5net.Dial, old.Addr().String()), accept.Conn())
	}

	require.NoError(t, old.Close())
	eventually(t, "the heir takes the name", func() bool { return held(old.door) && !held(old.door+"#1") })
	heir.healthy()
	require.NoError(t, heir.Close())
	require.False(t, held(old.door))
}

func TestUnreadKnocksMakeWay(t *testing.T) {
	s := newServer(t)
	oldest := s.call()
	for range discover.MaxUnread {
		s.call()
	}
	oldest.expectReason(wire.KindDecline, l5net.ErrLimit)
	s.healthy()
}

func TestSpentBudgets(t *testing.T) {
	for name, b := range map[string]*budget.Budget{
		"descriptors": budget.Descriptors, "mappings": budget.Mappings, "buffer bytes": budget.Buffers,
	} {
		t.Run(name, func(t *testing.T) {
			s := newServer(t)
			func() {
				const all = 1 << 60
				b.Add(all)
				defer b.Add(-all)
				client, accepted := testenv.Dial(t, l5net.Dial, s.Addr().String()), testenv.Accept(t, s)
				testenv.OnTCP(t, l5net.ErrLimit, client, accepted)
				require.ErrorContains(t, l5net.Inspect(accepted).Reason, name)
				testenv.Talk(t, client, accepted)
			}()
			s.healthy()
		})
	}
}

func TestHandshakesLeakNothing(t *testing.T) {
	use := func() [3]int64 {
		peering.Sweep()
		open, err := os.ReadDir("/proc/self/fd")
		require.NoError(t, err)
		return [...]int64{int64(len(open)), budget.Descriptors.Used(), budget.Mappings.Used()}
	}
	t.Run("warm-up", TestBadKnock) // the runtime opens its own descriptors once
	before := use()
	for _, test := range []func(*testing.T){
		TestBadKnock, TestBadHello, TestBadCommit, TestBadOffer, TestUnusableOfferIsRefused,
		TestRefusedOfferIsNotRepeated, TestCloseEndsEveryHandshake, TestUnreadKnocksMakeWay, TestSpentBudgets,
	} {
		t.Run("", test)
	}
	require.Equal(t, before, use())
}
