package discover_test

import (
	"context"
	"net"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/internal/wire"
	"github.com/l5net/l5/l5net"
)

func TestBadClaim(t *testing.T) {
	spoil(t, func(t *testing.T) (net.Conn, wire.Frame, func(string)) {
		m, call := newMockServer(t).knocked(l5net.Dial)
		return m.side, wire.Claim{}.Frame(), func(phrase string) { fellBack(t, call, m.tcp, l5net.ErrHandshake, phrase) }
	})
}

func TestBadOffer(t *testing.T) {
	spoil(t, func(t *testing.T) (net.Conn, wire.Frame, func(string)) {
		s := newMockServer(t)
		m, call := s.knocked(l5net.Dial)
		return m.side, m.claim().Frame(), func(phrase string) { s.redialed(m, call, l5net.ErrHandshake, phrase) }
	})
}

func TestBadDecline(t *testing.T) {
	spoil(t, func(t *testing.T) (net.Conn, wire.Frame, func(string)) {
		s := newMockServer(t)
		m, call := s.knocked(l5net.Dial)
		m.claim()
		return m.side, wire.Reason{}.Frame(wire.KindDecline), func(phrase string) { s.redialed(m, call, l5net.ErrHandshake, phrase) }
	})
}

func TestAnswersToAKnock(t *testing.T) {
	future := wire.Claim{}.Frame()
	future.Version = wire.Version + 1
	for phrase, c := range map[string]struct {
		answer wire.Frame
		reason error
	}{
		"was asked for":         {future, l5net.ErrVersion},
		"cut short":             {wire.Frame{Version: wire.Version, Kind: wire.KindClaim, Body: []byte{1, 200, 0}}, l5net.ErrHandshake},
		"missing":               {wire.Bare(wire.KindClaim), l5net.ErrHandshake},
		"at the peer: full":     {wire.Reason{Kind: byte(reason.ErrLimit), Detail: "full"}.Frame(wire.KindDecline), l5net.ErrLimit},
		"at the peer: new?kind": {wire.Reason{Kind: 200, Detail: "new\nkind"}.Frame(wire.KindDecline), l5net.ErrHandshake},
	} {
		t.Run(phrase, func(t *testing.T) {
			m, call := newMockServer(t).knocked(l5net.Dial)
			send(t, m.side, c.answer)
			fellBack(t, call, m.tcp, c.reason, phrase)
			testenv.HearEOF(t, m.side)
		})
	}
}

func TestWrongOffer(t *testing.T) {
	for phrase, c := range map[string]struct {
		change func(*wire.Offer)
		reason error
	}{
		"reader of the hello":       {func(o *wire.Offer) { o.Proof[0]++ }, l5net.ErrUntrusted},
		"transport(99) was offered": {func(o *wire.Offer) { o.Transport = 99 }, l5net.ErrHandshake},
		"tcp was offered":           {func(o *wire.Offer) { o.Transport = byte(link.TCP) }, l5net.ErrHandshake},
	} {
		t.Run(phrase, func(t *testing.T) {
			s := newMockServer(t)
			m, call := s.knocked(l5net.Dial)
			offer := m.claim()
			c.change(&offer)
			send(t, m.side, offer.Frame())
			s.redialed(m, call, c.reason, phrase)
		})
	}
}

func TestUnusableOfferIsRefused(t *testing.T) {
	file, err := os.Create(t.TempDir() + "/segment")
	require.NoError(t, err)
	defer file.Close()
	for phrase, c := range map[string]struct {
		ringSize uint32
		rights   []byte
		reason   error
	}{
		"did not arrive": {4 << 20, nil, l5net.ErrSystem},
		"a ring of":      {1 << 31, nil, l5net.ErrHandshake},
		"not sealed":     {4 << 20, syscall.UnixRights(int(file.Fd()), int(file.Fd())), l5net.ErrHandshake},
	} {
		t.Run(phrase, func(t *testing.T) {
			m, call := newMockServer(t).knocked(l5net.Dial)
			offer := m.claim()
			offer.Params = wire.Segment{RingSize: c.ringSize, Slots: 1}.Append(nil)
			_, _, err := m.side.WriteMsgUnix(offer.Frame().Append(nil), c.rights, nil)
			require.NoError(t, err)
			m.expectReason(wire.KindRefuse, c.reason)
			send(t, m.side, wire.Reason{Kind: byte(reason.ErrNoCommonTransport)}.Frame(wire.KindDecline))
			fellBack(t, call, m.tcp, c.reason, phrase)
		})
	}
}

func TestListenerHangsUp(t *testing.T) {
	t.Run("before claim", func(t *testing.T) {
		m, call := newMockServer(t).knocked(l5net.Dial)
		require.NoError(t, m.side.Close())
		fellBack(t, call, m.tcp, l5net.ErrHandshake, "hung up")
	})
	t.Run("before offer", func(t *testing.T) {
		s := newMockServer(t)
		m, call := s.knocked(l5net.Dial)
		m.claim()
		require.NoError(t, m.side.Close())
		s.redialed(m, call, l5net.ErrHandshake, "hung up")
	})
}

func TestCancelInMidHandshake(t *testing.T) {
	for _, by := range []string{"context", "Cancel field"} {
		for _, step := range []string{"claim", "offer"} {
			t.Run(by+" before "+step, func(t *testing.T) {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				dial := func(network, address string) (net.Conn, error) { return l5net.DialContext(ctx, network, address) }
				if by != "context" {
					dial = (&l5net.Dialer{Cancel: ctx.Done()}).Dial //nolint:staticcheck // it is under test
				}
				m, call := newMockServer(t).knocked(dial)
				if step == "offer" {
					m.claim()
				}
				cancel()
				require.ErrorIs(t, call.Err(), context.Canceled)
				require.ErrorContains(t, call.Err(), "operation was canceled", "as package net says")
				require.IsType(t, &net.OpError{}, call.Err())
				testenv.HearEOF(t, m.side)
				if step == "offer" {
					m.wasReset()
				} else {
					testenv.HearEOF(t, m.tcp)
				}
			})
		}
	}
}
