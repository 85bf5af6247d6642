package discover_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/wire"
	"github.com/l5net/l5/l5net"
)

func TestDialerOfALaterReleaseUpgrades(t *testing.T) {
	s := newServer(t)
	m := s.call()
	s.connect(m, func(f wire.Frame) string { f.Version++; return encode(withFuture(f)) })
	answer := receive(t, m.side, wire.KindClaim)
	require.EqualValues(t, wire.Version, answer.Version)
	claim, err := wire.ParseClaim(answer)
	require.NoError(t, err)
	s.commitAsDialer(m, withFuture(wire.Hello{
		Source: wire.AddrPort(m.tcp.LocalAddr()), Target: wire.AddrPort(m.tcp.RemoteAddr()),
		Transports: []byte{99, byte(link.SHM)}, Token: claim.Token, Door: s.door,
	}.Frame())).converse()
}

func TestListenerOfALaterReleaseUpgrades(t *testing.T) {
	m, call := newMockServer(t).knocked(l5net.Dial)
	offer := m.claim()
	offer.Params = withFuture(wire.Frame{Body: offer.Params}).Body
	m.commitAsListener(call, withFuture(offer.Frame())).converse()
}

func TestListenerOfAnotherReleaseLeavesTCP(t *testing.T) {
	older := wire.Claim{}.Frame()
	older.Version = wire.MinVersion - 1
	later := withFuture(wire.Reason{Kind: byte(reason.ErrVersion), Detail: "too old"}.Frame(wire.KindDecline))
	later.Version++
	for phrase, answer := range map[string]wire.Frame{"was asked for": older, "too old": later} {
		t.Run(phrase, func(t *testing.T) {
			m, call := newMockServer(t).knocked(l5net.Dial)
			send(t, m.side, answer)
			fellBack(t, call, m.tcp, l5net.ErrVersion, phrase)
		})
	}
}

func TestRefusalForAnUnknownReasonLeavesTCP(t *testing.T) {
	s := newServer(t)
	m := s.offered()
	send(t, m.side, withFuture(wire.Reason{Kind: 200}.Frame(wire.KindRefuse)))
	m.expectReason(wire.KindDecline, l5net.ErrHandshake)
	s.plain(m, l5net.ErrHandshake)
}
