package spin

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/sys/mono"
)

// countdown is met at its nth poll, or never if n is negative.
type countdown struct{ n atomic.Int64 }

func (c *countdown) Met(time.Duration) bool { return c.n.Add(-1) == 0 }

func waiter(h *Hub, polls int64) (*Waiter, *countdown) {
	w, c := new(Waiter), new(countdown)
	c.n.Store(polls)
	w.Init(h, c)
	return w, c
}

func TestEveryWaitEndsWithTheTruth(t *testing.T) {
	var h Hub
	var all sync.WaitGroup
	for i := range int64(16) {
		all.Go(func() {
			w, c := waiter(&h, 0)
			for round := range int64(300) {
				polls := (i*31+round*7)%200*2 - 3
				c.n.Store(polls)
				if w.poll(mono.Now()) {
					assert.Zero(t, c.n.Load(), "a condition that was met is not polled again")
				} else {
					assert.True(t, polls < 0 || c.n.Load() > 0, "a condition that was met went unreported")
				}
			}
		})
	}
	all.Wait()
	require.Zero(t, h.waiters.Load())
	require.Empty(t, h.followers)
}

func TestTheOldestFollowerLeadsNext(t *testing.T) {
	var h Hub
	leader, _ := waiter(&h, -1)
	older, _ := waiter(&h, -1)
	newer, _ := waiter(&h, -1)
	require.True(t, h.join(leader))
	require.False(t, h.join(older))
	require.False(t, h.join(newer))
	h.leave()
	require.Equal(t, promoted, <-older.verdict)
	require.Empty(t, newer.verdict)
}

func TestALeaderWakesAnAnsweredCrowdAsItLeaves(t *testing.T) {
	var h Hub
	leader, _ := waiter(&h, -1)
	require.True(t, h.join(leader))
	crowd := make([]*Waiter, crowdSize)
	for i := range crowd {
		crowd[i], _ = waiter(&h, 1)
		require.False(t, h.join(crowd[i]))
	}
	h.leave()
	for _, w := range crowd {
		require.Len(t, w.verdict, 1)
		require.Equal(t, met, <-w.verdict)
	}
	require.Zero(t, h.waiters.Load())
}

func TestPacedWaitsNeverPoll(t *testing.T) {
	var h Hub
	for i := range time.Duration(100) {
		request := (i + 1) * time.Millisecond
		require.False(t, h.busy(request, 2*defaultBudget))
		require.False(t, h.busy(request+20*time.Microsecond, 2*defaultBudget))
	}
}

func TestANegativeBudgetNeverPolls(t *testing.T) {
	var h Hub
	w, c := waiter(&h, 1)
	w.SetBudget(-1)
	for range 100 {
		require.False(t, w.Wait())
	}
	require.EqualValues(t, 1, c.n.Load())
}

func TestALongBudgetPollsForSlowTraffic(t *testing.T) {
	var h Hub
	for i := range time.Duration(streak + 1) {
		h.busy(i*time.Millisecond, 2*time.Millisecond)
	}
	require.EqualValues(t, streak, h.run.Load())
}

func TestBackoffDoublesAndRecovers(t *testing.T) {
	var b backoff
	skips := func() (n int) {
		for !b.due() {
			n++
		}
		return n
	}
	for _, want := range []int{0, 1, 3, 7} {
		b.record(false, paysLevels)
		require.Equal(t, want, skips())
	}
	b.record(true, paysLevels)
	b.record(false, paysLevels)
	require.Zero(t, skips())
}

func TestOnlyRepeatedSlowYieldsStopPolling(t *testing.T) {
	var r rivalry
	now := time.Second
	yield := func(lost, then time.Duration) bool {
		r.note(now, now+lost)
		now += lost + then
		return r.active(now)
	}
	require.False(t, yield(time.Minute, time.Second), "one long pause")
	for range 100 {
		require.False(t, yield(3*time.Millisecond, 20*time.Millisecond), "a collection now and then")
	}
	require.False(t, yield(3*time.Millisecond, 0))
	yield(3*time.Millisecond, 0)
	require.True(t, yield(3*time.Millisecond, 0), "a rival")
	require.False(t, r.active(now+minTruce))
	for range 100 {
		now = max(now, time.Duration(r.until.Load()))
		yield(3*time.Millisecond, 0)
	}
	require.Equal(t, truce, time.Duration(r.length.Load()), "a rival that stays")
}

func TestACrowdLetsTheRunQueueEmpty(t *testing.T) {
	var h Hub
	w, c := waiter(&h, 1)
	require.False(t, w.mingle(), "nobody else waits")

	h.waiters.Store(crowdSize)
	turns := 0
	for c.n.Store(1); w.mingle(); c.n.Store(1) {
		turns++
		require.LessOrEqual(t, turns, crowdRounds*crowdSize+1)
	}
	require.Positive(t, turns)
	h.disperse()
	require.True(t, w.mingle())
}

func TestAHubRecoversFromACrowdThatLostItsLeader(t *testing.T) {
	var h Hub
	h.crowd.Store(oneTurn)
	require.False(t, h.busy(time.Second, time.Second))
	require.Zero(t, h.crowd.Load())
}
