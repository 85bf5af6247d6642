package discover_test

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/internal/wire"
	"github.com/l5net/l5/l5net"
)

func TestReplayedToken(t *testing.T) {
	besideNeighbours(t, func(s *server) {
		first, used := s.claimed()
		owner := s.commitAsDialer(first, used.Frame())

		m, hello := s.claimed()
		hello.Token, hello.Proof = used.Token, used.Proof
		m.greet(hello.Frame())
		s.reset(m, l5net.ErrUntrusted, "does not belong")
		testenv.HearEOF(t, m.side) // no offer
		owner.converse()
	})
}

func TestReplayedProof(t *testing.T) {
	besideNeighbours(t, func(*server) {
		s := newMockServer(t)
		first, call := s.knocked(l5net.Dial)
		used := first.claim().Frame()
		owner := first.commitAsListener(call, used)

		owner.store(0, 1) // retired
		m, call := s.knocked(l5net.Dial)
		m.claim()
		require.NoError(t, m.pass(used, owner.file))
		s.redialed(m, call, l5net.ErrUntrusted, "reader of the hello")
		owner.converse()
	})
}

func TestKnocksThatNeverConnect(t *testing.T) {
	const kept, surplus = 1024, 100
	besideNeighbours(t, func(s *server) {
		before := budget.Descriptors.Used()
		dialers := make([]*mock, kept+surplus)
		for i := range dialers {
			source := netip.AddrPortFrom(netip.MustParseAddr("127.0.0.9"), uint16(1+i))
			dialers[i] = s.call()
			send(t, dialers[i].side, wire.Knock{Source: source, Target: wire.AddrPort(s.Addr())}.Frame())
		}
		s.healthy()
		dialers[0].expectReason(wire.KindDecline, l5net.ErrLimit)
		const healthyPair = 2
		require.LessOrEqual(t, budget.Descriptors.Used(), before+kept+healthyPair)

		for _, m := range dialers {
			require.NoError(t, m.side.Close())
		}
		eventually(t, "the open listener lets them go", func() bool { return budget.Descriptors.Used() <= before+healthyPair })
	})
}
