package peering

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/link"
)

// sleepUntil sleeps at s as a stream does.
func sleepUntil(s *Slot, d link.Dir, done func() bool) {
	for bell := s.Bell(d); !done(); {
		bell.SetDeadline(0)
		bell.Wait(func(uintptr) bool { return done() })
	}
}

// asleep returns how many calls wait at p's bell, once the leader does.
func asleep(p *Peering) (count int) {
	b := &p.bell
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.leader == nil || b.own.asleep.Load() == 0 {
		return 0
	}
	for s := b.followers.next; s != &b.followers; s = s.next {
		count++
	}
	return count + 1
}

func TestOneByteWakesManyConnections(t *testing.T) {
	const conns = 100
	p := newPair(t)
	var rung atomic.Bool
	var woken sync.WaitGroup
	var peers []*Slot
	for range conns {
		dialed, accepted := p.connect()
		peers = append(peers, dialed)
		woken.Go(func() { sleepUntil(accepted, link.Read, rung.Load) })
	}
	eventually(t, "all sleep", func() bool { return asleep(p.listener) == conns })

	p.listener.bell.mu.Lock() // as if the process had no CPU
	rung.Store(true)
	for _, s := range peers {
		s.Ring()
	}
	sent, err := unix.IoctlGetInt(p.listener.bell.socket.FD(), unix.SIOCINQ)
	p.listener.bell.mu.Unlock()
	require.NoError(t, err)
	require.Equal(t, 1, sent)
	woken.Wait()
}

// Leaders come and go in every order, and deadlines strike them and their followers.
func TestManySleepersLoseNoWakeUp(t *testing.T) {
	const conns, rounds = 12, 1500
	p := newPair(t)
	done := make(chan bool)
	for i := range uint64(conns) {
		var ends [2]*Slot
		ends[0], ends[1] = p.connect()
		var turn atomic.Int64
		for e, s := range ends {
			go func() {
				rng := rand.New(rand.NewPCG(i, uint64(e)))
				for round := int64(e); round < rounds; round += 2 {
					sleepUntil(s, link.Dir(i%2), func() bool { return turn.Load() == round })
					if s.Moved(); rng.IntN(8) == 0 {
						ends[1-e].Bell(link.Dir(i % 2)).SetDeadline(link.LongAgo)
					}
					turn.Add(1)
					s.Ring()
				}
				done <- s.Dead()
			}()
		}
	}
	for range 2 * conns {
		require.False(t, await(t, done))
	}
}

func TestAHangUpWakesEverySleeper(t *testing.T) {
	const conns = 5
	p := newPair(t)
	done := make(chan bool)
	for range conns {
		dialed, _ := p.connect()
		go func() {
			sleepUntil(dialed, link.Write, dialed.Dead)
			done <- true
		}()
	}
	announced, _ := p.announce(2)
	go func() {
		announced.Await(t.Context(), time.Now().Add(time.Hour))
		done <- true
	}()
	eventually(t, "all sleep", func() bool { return asleep(p.dialer) == conns+1 })
	require.NoError(t, unix.Shutdown(p.listener.bell.socket.FD(), unix.SHUT_RDWR))
	for range conns + 1 {
		await(t, done)
	}
	_, why := announced.Settle()
	require.ErrorIs(t, why, errHungUp)
}

func TestAwaitEndsWithItsAnswerContextOrDeadline(t *testing.T) {
	p := newPair(t)
	s, a := p.announce(1)
	s.Await(t.Context(), time.Now().Add(time.Millisecond))
	ctx, cancel := context.WithCancel(t.Context())
	for _, end := range []func(){cancel, func() { a.Decline(errFull) }} {
		require.False(t, s.Answered())
		done := make(chan bool)
		go func() {
			s.Await(ctx, time.Now().Add(time.Hour))
			close(done)
		}()
		eventually(t, "it sleeps", func() bool { return asleep(p.dialer) == 1 })
		end()
		await(t, done)
		ctx = t.Context()
	}
	require.True(t, s.Answered())
}
