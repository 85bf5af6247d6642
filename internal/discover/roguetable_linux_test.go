package discover_test

import (
	"encoding/binary"
	"math/rand/v2"
	"net"
	"net/netip"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/internal/wire"
	"github.com/l5net/l5/l5net"
)

// The bits of a slot's state.
const (
	dialerHolds = 1 << iota
	listenerHolds
	announced
	claimed
	declined
	needsHello
	waiting
)

func (r *rogue) state(slot int) uint64 {
	return binary.NativeEndian.Uint64(r.mem[recordsAt+slot*recordSize:])
}

// announce plays a dialer that names two IPv4 addresses in a slot.
func (r *rogue) announce(slot int, source, target netip.AddrPort, state uint64) {
	at := recordsAt + slot*recordSize
	r.store(at+8, uint64(source.Port())<<16|uint64(target.Port()))
	for i, a := range []netip.AddrPort{source, target} {
		ip := a.Addr().As16()
		r.store(at+24+16*i, binary.BigEndian.Uint64(ip[8:]))
	}
	r.store(at, state)
	r.setBit(announcedAt, slot)
}

// dialUnseen makes a plain connection that the listener takes only at the next Accept.
// A fetch that began beside a handshake can outlast its Accept, so one connection goes
// first to end it.
func (s *server) dialUnseen() net.Conn {
	s.t.Helper()
	testenv.Talk(s.t, testenv.Dial(s.t, net.Dial, s.Addr().String()), testenv.Accept(s.t, s))
	return testenv.Dial(s.t, net.Dial, s.Addr().String())
}

func TestAnnouncementsOfAnothersConnection(t *testing.T) {
	for name, c := range map[string]struct {
		slot     int
		state    uint64
		stranger bool
		speaks   bool
		reason   error
	}{
		"by another user":      {1, announced, true, false, l5net.ErrUntrusted},
		"that has spoken":      {1, announced, false, true, l5net.ErrPlainPeer},
		"with no hello":        {1, announced | needsHello, false, false, l5net.ErrPlainPeer},
		"withdrawn":            {1, 0, false, false, l5net.ErrNoAnswer},
		"claimed by the liar":  {1, announced | claimed, false, false, l5net.ErrPlainPeer},
		"in a slot still open": {0, announced, false, false, l5net.ErrNoAnswer},
	} {
		t.Run(name, func(t *testing.T) {
			besideNeighbours(t, func(s *server) {
				m := &mock{t: t}
				connect := func() (err error) {
					if m.side, err = net.DialUnix("unix", nil, &net.UnixAddr{Name: s.door}); err == nil {
						t.Cleanup(func() { _ = m.side.Close() })
						m.tcp, err = s.knockAndDial(m, encode)
					}
					return err
				}
				if c.stranger {
					asStranger(t, connect)
				} else {
					require.NoError(t, connect())
				}
				defer m.tcp.Close()
				hello := s.awaitClaim(m)
				r := s.commitAsDialer(m, hello.Frame())
				client := s.dialUnseen()
				if c.speaks {
					testenv.Say(t, client, "first")
				}
				r.announce(c.slot, wire.AddrPort(client.LocalAddr()), wire.AddrPort(s.Addr()), dialerHolds|c.state)
				accepted := testenv.Accept(t, s)
				testenv.OnTCP(t, c.reason, accepted)
				if c.speaks {
					testenv.Hear(t, accepted, "first")
				}
				testenv.Talk(t, accepted, client)
				r.converse()
			})
		})
	}
}

func TestADeadDialersAnnouncementIsNotClaimed(t *testing.T) {
	besideNeighbours(t, func(s *server) {
		m, hello := s.claimed()
		r := s.commitAsDialer(m, hello.Frame())
		client := s.dialUnseen() // it has got the dead one's port
		r.announce(1, wire.AddrPort(client.LocalAddr()), wire.AddrPort(s.Addr()), dialerHolds|announced)
		require.NoError(t, m.side.Close())
		accepted := testenv.Accept(t, s)
		testenv.OnTCP(t, l5net.ErrNoAnswer, accepted)
		testenv.Talk(t, accepted, client)
	})
}

func TestAnswersToAnAnnouncement(t *testing.T) {
	for phrase, c := range map[string]struct {
		answer func(r *rogue)
		reason error
	}{
		"malformed": {func(r *rogue) { r.store(recordsAt+recordSize, declined) }, l5net.ErrHandshake},
		"missing":   {func(r *rogue) { r.store(recordsAt+recordSize, 0) }, l5net.ErrHandshake},
		"hung up":   {func(r *rogue) { _ = r.side.Close() }, l5net.ErrHandshake},
		"did not claim": {
			func(r *rogue) { r.store(recordsAt+recordSize, 1<<64-1) }, l5net.ErrNoAnswer,
		},
	} {
		t.Run(phrase, func(t *testing.T) {
			besideNeighbours(t, func(*server) {
				s := newMockServer(t)
				m, call := s.knocked(l5net.Dial)
				r := m.commitAsListener(call, m.claim().Frame())
				call = testenv.GoDial(t, l5net.Dial, s.Addr().String())
				tcp := testenv.Accept(t, s)
				eventually(t, "the dialer sleeps", func() bool { return r.state(1)&waiting != 0 })
				c.answer(r)
				if phrase != "hung up" {
					r.setBit(r.inbox+128, 1)
					r.Ring()
				}
				fellBack(t, call, tcp, c.reason, phrase)
			})
		})
	}
}

func TestNoiseInTheTableHarmsNoOtherPeer(t *testing.T) {
	besideNeighbours(t, func(s *server) {
		m, hello := s.claimed()
		r, rng := s.commitAsDialer(m, hello.Frame()), rand.New(rand.NewPCG(1, 2))
		for range 20 {
			for at := 0; at < recordsAt+64*recordSize; at += 8 {
				r.store(at, rng.Uint64()>>rng.IntN(64))
			}
			s.healthy()
		}
	})
}

func TestAResumeWithNoClaimIsReset(t *testing.T) {
	s := newMockServer(t)
	m, call := s.knocked(l5net.Dial)
	m.claim()
	send(t, m.side, wire.Bare(wire.KindResume))
	s.redialed(m, call, l5net.ErrUntrusted, "none of its slots")
}

// A connect that fails frees its port while the dial goes on to other addresses.
func TestOnlyAConnectedSocketIsAnnounced(t *testing.T) {
	s := newMockServer(t)
	m, call := s.knocked(l5net.Dial)
	r := m.commitAsListener(call, m.claim().Frame())
	require.NoError(t, s.Close())
	_, err := l5net.Dial("tcp", s.Addr().String())
	require.ErrorIs(t, err, syscall.ECONNREFUSED)
	require.Zero(t, r.state(1), "the slot has had no use")
}

// Multipath TCP cannot hold its ACK, so its socket is bound, and a hello shows whose it is.
func TestABoundSocketResumesWithAHello(t *testing.T) {
	s := newServer(t)
	var d l5net.Dialer
	d.SetMultipathTCP(true)
	s.healthy()
	before := budget.Mappings.Used()
	client, accepted := testenv.Dial(t, d.Dial, s.Addr().String()), testenv.Accept(t, s)
	testenv.OnSHM(t, client, accepted)
	testenv.Talk(t, client, accepted)
	require.LessOrEqual(t, budget.Mappings.Used(), before, "no table")
}
