package rdmaconn_test

import (
	"net"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/internal/wire"
)

// What a later release might add.
const (
	laterField   = "\xc8\x03new"
	laterVersion = wire.Version + 1
	laterFlag    = 0x80
)

func (m *mock) laterGreeting() []byte {
	g := m.greeting()
	g.Version = laterVersion
	return append(g.Append(nil), "more"...)
}

func TestDialerOfALaterReleaseUpgrades(t *testing.T) {
	fabric := install(t, roce)
	ln := listen(t, declared)
	m := newMockSaying(t, fabric, ln, func(h wire.Hello) wire.Frame {
		h.Transports = slices.Insert(h.Transports, 0, 99)
		f := h.Frame()
		f.Version, f.Body = laterVersion, append(f.Body, laterField...)
		return f
	})
	c := m.commitWith(ln, m.laterGreeting())
	require.EqualValues(t, wire.Version, m.peer.Version)
	m.send(data(0, "hello"))
	testenv.Hear(t, c, "hello")
}

func TestListenerOfALaterReleaseUpgrades(t *testing.T) {
	m, offer := newMockListener(t, install(t, roce))
	offer.Params = append(offer.Params, laterField...)
	f := offer.Frame()
	f.Body = append(f.Body, laterField...)
	m.say(f)
	c := m.accept(m.laterGreeting())
	m.send(data(0, "hello"))
	testenv.Hear(t, c, "hello")
}

func TestListenerThatRejectsOurVersionLeavesTCP(t *testing.T) {
	m, offer := newMockListener(t, install(t, roce))
	m.say(offer.Frame())
	m.requested()
	require.NoError(t, m.id.Reject(wire.Reason{Kind: byte(reason.ErrVersion), Detail: "too old"}.RejectData()))
	m.refused(reason.ErrVersion)
}

func TestUnknownPacketFlagsAndTailsAreSkipped(t *testing.T) {
	inEachRole(t, func(t *testing.T, m *mock, c net.Conn) {
		m.send(data(laterFlag, "hello"))
		m.send(append(end(wire.PacketFinish, 5), "more"...))
		testenv.Hear(t, c, "hello")
		testenv.HearEOF(t, c)
	})
}
