package discover_test

import (
	"net"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/discover"
	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/internal/wire"
	"github.com/l5net/l5/l5net"
)

// Each case waits out a real time-out, so they all run at once, whatever
// -parallel says.
func TestSilentPeers(t *testing.T) {
	var cases sync.WaitGroup
	defer cases.Wait()
	run := func(name string, f func(*testing.T)) { cases.Go(func() { t.Run(name, f) }) }

	run("door is remembered", func(t *testing.T) {
		s := newMockServer(t)
		for _, known := range []bool{false, true} {
			require.Equal(t, known, discover.IsSilent(discover.DoorName(s)))
			m, call := s.knocked(l5net.Dial)
			fellBack(t, call, m.tcp, l5net.ErrNoAnswer, "did not claim")
			testenv.HearEOF(t, m.side)
		}
	})
	run("door of dials with short deadlines", func(t *testing.T) {
		s := newMockServer(t)
		// Each waits for half of its time-out, and only both together prove a silence.
		for _, known := range []bool{false, true} {
			m, call := s.knocked((&l5net.Dialer{Timeout: 600 * time.Millisecond}).Dial)
			fellBack(t, call, m.tcp, l5net.ErrNoAnswer, "did not claim")
			require.Equal(t, known, discover.IsSilent(discover.DoorName(s)))
		}
	})
	run("door of a strict dial", func(t *testing.T) {
		d := l5net.Dialer{Config: l5net.Config{Transports: []l5net.Transport{l5net.SHM}}}
		m, call := newMockServer(t).knocked(d.Dial)
		require.ErrorIs(t, call.Err(), l5net.ErrNoAnswer)
		m.wasReset()
	})
	for name, d := range map[string]*l5net.Dialer{
		"no limit": {},
		// These are shorter than the handshake's own, and still leave time for TCP.
		"Timeout":  {Timeout: 2 * time.Second},
		"Deadline": {Deadline: time.Now().Add(2 * time.Second)},
	} {
		run("listener after the hello, "+name, func(t *testing.T) {
			s := newMockServer(t)
			m, call := s.knocked(d.Dial)
			m.claim()
			s.redialed(m, call, l5net.ErrNoAnswer, "stalled")
		})
	}
	run("dialer at the door", func(t *testing.T) {
		s := newServer(t)
		m := s.call()
		s.healthy()
		m.expectReason(wire.KindDecline, l5net.ErrNoAnswer)
	})
	run("dialer after the claim", func(t *testing.T) {
		s := newServer(t)
		m, _ := s.claimed()
		s.healthy()
		s.plain(m, l5net.ErrNoAnswer)
		_, err := m.side.Write(wire.Bare(wire.KindGo).Append(nil))
		require.ErrorIs(t, err, syscall.EPIPE, "a late dialer must learn not to say hello")
	})
	run("dialer inside the hello", func(t *testing.T) {
		s := newServer(t)
		m, hello := s.claimed()
		send(t, m.side, wire.Bare(wire.KindGo))
		testenv.Say(t, m.tcp, encode(hello.Frame())[:20])
		s.healthy()
		s.reset(m, l5net.ErrNoAnswer, "stalled")
	})
	run("dialer after the offer", func(t *testing.T) {
		s := newServer(t)
		m := s.offered()
		s.healthy()
		s.reset(m, l5net.ErrNoAnswer, "stalled")
	})
	// A dialer's clock starts at its "go". The listener must not give up first.
	run("dialer that goes late", func(t *testing.T) {
		s := newServer(t)
		m, hello := s.claimed()
		// These sleeps are the lateness under test. They wait for nothing.
		time.Sleep(200 * time.Millisecond)
		clock, _ := s.claimed()
		time.Sleep(2 * time.Second)
		m.greet(hello.Frame())
		receive(t, m.side, wire.KindOffer)
		s.plain(clock, l5net.ErrNoAnswer) // so the time from m's claim is up too
		send(t, m.side, wire.Bare(wire.KindCommit))
		testenv.OnSHM(t, testenv.Accept(t, s))
	})
}

func TestCloseEndsEveryHandshake(t *testing.T) {
	s := newServer(t)
	claimed, _ := s.claimed()
	going, _ := s.claimed()
	send(t, going.side, wire.Bare(wire.KindGo))
	offered := s.offered()
	accept := testenv.Go(t, s.Accept)

	require.NoError(t, s.Close())
	require.ErrorIs(t, accept.Err(), net.ErrClosed)
	for _, m := range []*mock{claimed, going, offered} {
		m.wasReset()
	}
}
