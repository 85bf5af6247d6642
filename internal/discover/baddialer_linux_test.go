package discover_test

import (
	"net"
	"net/netip"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/internal/wire"
	"github.com/l5net/l5/l5net"
)

func TestBadKnock(t *testing.T) {
	spoil(t, func(t *testing.T) (net.Conn, wire.Frame, func(string)) {
		s := newServer(t)
		m := s.call()
		address := netip.MustParseAddrPort("127.0.0.1:1")
		return m.side, wire.Knock{Source: address, Target: address}.Frame(), func(string) {
			m.expectReason(wire.KindDecline, l5net.ErrHandshake)
			m.tcp = testenv.Dial(t, net.Dial, s.Addr().String())
			s.plain(m, l5net.ErrPlainPeer)
			s.healthy()
		}
	})
}

func TestBadGo(t *testing.T) {
	spoil(t, func(t *testing.T) (net.Conn, wire.Frame, func(string)) {
		s := newServer(t)
		m, _ := s.claimed()
		return m.side, wire.Bare(wire.KindGo), func(phrase string) { s.reset(m, l5net.ErrHandshake, phrase) }
	})
}

func TestBadHello(t *testing.T) {
	spoil(t, func(t *testing.T) (net.Conn, wire.Frame, func(string)) {
		s := newServer(t)
		m, hello := s.claimed()
		send(t, m.side, wire.Bare(wire.KindGo))
		return m.tcp, hello.Frame(), func(phrase string) {
			if phrase != "does not start" {
				s.reset(m, l5net.ErrHandshake, phrase)
				return
			}
			// This may be a plain client, in whose name another has knocked.
			accepted := testenv.Accept(t, s)
			testenv.OnTCP(t, l5net.ErrUntrusted, accepted)
			testenv.Hear(t, accepted, wire.Magic[:4]+"GET / HTTP/1.1\r\n")
		}
	})
}

func TestHelloWithBadFields(t *testing.T) {
	for phrase, body := range map[string][]byte{"cut short": {1, 200, 0}, "missing": nil} {
		s := newServer(t)
		m, _ := s.claimed()
		m.greet(wire.Frame{Version: wire.Version, Kind: wire.KindHello, Body: body})
		s.reset(m, l5net.ErrHandshake, phrase)
	}
}

func TestBadCommit(t *testing.T) {
	spoil(t, func(t *testing.T) (net.Conn, wire.Frame, func(string)) {
		s := newServer(t)
		m := s.offered()
		return m.side, wire.Bare(wire.KindCommit), func(phrase string) { s.reset(m, l5net.ErrHandshake, phrase) }
	})
}

func TestHelloOfAnotherKnock(t *testing.T) {
	for name, change := range map[string]func(*wire.Hello){
		"token": func(h *wire.Hello) { h.Token[0]++ },
		"door":  func(h *wire.Hello) { h.Door += "0" },
	} {
		t.Run(name, func(t *testing.T) {
			s := newServer(t)
			m, hello := s.claimed()
			change(&hello)
			m.greet(hello.Frame())
			s.reset(m, l5net.ErrUntrusted, "does not belong")
			testenv.HearEOF(t, m.side) // no offer
		})
	}
}

func TestDeclinedHello(t *testing.T) {
	elsewhere := netip.MustParseAddrPort("127.0.0.9:9")
	for name, c := range map[string]struct {
		change func(*wire.Hello)
		reason error
	}{
		"other source":      {func(h *wire.Hello) { h.Source = elsewhere }, l5net.ErrRelayed},
		"other target":      {func(h *wire.Hello) { h.Target = elsewhere }, l5net.ErrRelayed},
		"unknown transport": {func(h *wire.Hello) { h.Transports = []byte{99, byte(link.TCP)} }, l5net.ErrNoCommonTransport},
		"no transport":      {func(h *wire.Hello) { h.Transports = nil }, l5net.ErrNoCommonTransport},
	} {
		t.Run(name, func(t *testing.T) {
			s := newServer(t)
			m, hello := s.claimed()
			c.change(&hello)
			m.greet(hello.Frame())
			m.expectReason(wire.KindDecline, c.reason)
			s.plain(m, c.reason)
		})
	}
}

func TestRefusedOfferIsNotRepeated(t *testing.T) {
	s := newServer(t)
	m, hello := s.claimed()
	hello.Transports = []byte{byte(link.SHM), byte(link.SHM)}
	m.greet(hello.Frame())
	receive(t, m.side, wire.KindOffer)
	send(t, m.side, wire.Reason{Kind: byte(reason.ErrLimit)}.Frame(wire.KindRefuse))
	m.expectReason(wire.KindDecline, l5net.ErrLimit)
	s.plain(m, l5net.ErrLimit)
}

func TestDialerOfAnOlderVersion(t *testing.T) {
	s := newServer(t)
	m := s.call()
	s.connect(m, func(f wire.Frame) string { f.Version = wire.MinVersion - 1; return encode(f) })
	m.expectReason(wire.KindDecline, l5net.ErrVersion)
	s.plain(m, l5net.ErrVersion)
}

func TestDialerOfALaterVersion(t *testing.T) {
	s := newServer(t)
	m := s.call()
	s.connect(m, func(f wire.Frame) string { f.Version = 99; return encode(withFuture(f)) })
	require.EqualValues(t, wire.Version, receive(t, m.side, wire.KindClaim).Version)
}

func TestUnknownFieldsAreSkippedAndMessagesMayTrickle(t *testing.T) {
	s := newServer(t)
	m, hello := s.claimed()
	trickle := func(c net.Conn, f wire.Frame) {
		for _, b := range withFuture(f).Append(nil) {
			testenv.Say(t, c, string([]byte{b}))
		}
	}
	hello.Transports = []byte{99, byte(link.SHM)}
	trickle(m.side, wire.Bare(wire.KindGo))
	trickle(m.tcp, hello.Frame())
	offer, err := wire.ParseOffer(receive(t, m.side, wire.KindOffer))
	require.NoError(t, err)
	require.Equal(t, hello.Proof, offer.Proof)
	trickle(m.side, wire.Bare(wire.KindCommit))
	testenv.OnSHM(t, testenv.Accept(t, s))
}

func TestDialerHangsUp(t *testing.T) {
	t.Run("before go", func(t *testing.T) {
		s := newServer(t)
		m, _ := s.claimed()
		require.NoError(t, m.side.Close())
		s.plain(m, l5net.ErrNoAnswer)
	})
	t.Run("before commit", func(t *testing.T) {
		s := newServer(t)
		m := s.offered()
		require.NoError(t, m.side.Close())
		s.reset(m, l5net.ErrHandshake, "hung up")
	})
}

// Closing a descriptor that a peer chose can block, and with it the door.
func TestDoorTakesNoDescriptors(t *testing.T) {
	s := newServer(t)
	m := s.call()
	null, err := os.Open(os.DevNull)
	require.NoError(t, err)
	defer null.Close()
	_, _, sendErr := m.side.WriteMsgUnix([]byte(wire.Magic), syscall.UnixRights(int(null.Fd())), nil)

	raw, err := m.side.SyscallConn()
	require.NoError(t, err)
	require.NoError(t, raw.Control(func(fd uintptr) { _, err = unix.GetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_PASSRIGHTS) }))
	if err == nil { // the kernel can refuse them
		require.ErrorIs(t, sendErr, syscall.EPERM)
	}
	s.healthy()
}
