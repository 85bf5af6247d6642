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

// countdown is done at its nth poll, or never if n is negative.
type countdown struct{ n atomic.Int64 }

func (c *countdown) Done(time.Duration) bool { return c.n.Add(-1) == 0 }

func waiter(g *PollGroup, polls int64) (*Waiter, *countdown) {
	w, c := new(Waiter), new(countdown)
	c.n.Store(polls)
	w.Init(g, c)
	return w, c
}

func TestEveryWaitEndsWithTheTruth(t *testing.T) {
	var g PollGroup
	var all sync.WaitGroup
	for i := range int64(16) {
		all.Go(func() {
			w, c := waiter(&g, 0)
			for round := range int64(300) {
				polls := (i*31+round*7)%200*2 - 3
				c.n.Store(polls)
				if w.poll(mono.Now()) {
					assert.Zero(t, c.n.Load(), "a condition that came true is not polled again")
				} else {
					assert.True(t, polls < 0 || c.n.Load() > 0, "a condition that came true went unreported")
				}
			}
		})
	}
	all.Wait()
	require.Zero(t, g.waiters.Load())
	require.Empty(t, g.parked)
}

func TestTheOldestParkedWaiterPollsNext(t *testing.T) {
	var g PollGroup
	poller, _ := waiter(&g, -1)
	older, _ := waiter(&g, -1)
	newer, _ := waiter(&g, -1)
	require.True(t, g.join(poller))
	require.False(t, g.join(older))
	require.False(t, g.join(newer))
	g.leave()
	require.Equal(t, promoted, <-older.outcome)
	require.Empty(t, newer.outcome)
}

func TestAPollerWakesManyAnsweredWaitersAsItLeaves(t *testing.T) {
	var g PollGroup
	poller, _ := waiter(&g, -1)
	require.True(t, g.join(poller))
	parked := make([]*Waiter, manyWaiters)
	for i := range parked {
		parked[i], _ = waiter(&g, 1)
		require.False(t, g.join(parked[i]))
	}
	g.leave()
	for _, w := range parked {
		require.Len(t, w.outcome, 1)
		require.Equal(t, done, <-w.outcome)
	}
	require.Zero(t, g.waiters.Load())
}

func TestPacedWaitsNeverPoll(t *testing.T) {
	var g PollGroup
	for i := range time.Duration(100) {
		request := (i + 1) * time.Millisecond
		require.False(t, g.busy(request, 2*defaultBudget))
		require.False(t, g.busy(request+20*time.Microsecond, 2*defaultBudget))
	}
}

func TestANegativeBudgetNeverPolls(t *testing.T) {
	var g PollGroup
	w, c := waiter(&g, 1)
	w.SetBudget(-1)
	for range 100 {
		require.False(t, w.Wait())
	}
	require.EqualValues(t, 1, c.n.Load())
}

func TestALongBudgetPollsForSlowTraffic(t *testing.T) {
	var g PollGroup
	for i := range time.Duration(busyRun + 1) {
		g.busy(i*time.Millisecond, 2*time.Millisecond)
	}
	require.EqualValues(t, busyRun, g.run.Load())
}

func TestSkipsDoubleAndRecover(t *testing.T) {
	var b skipper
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
	var r cpuContention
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
	require.True(t, yield(3*time.Millisecond, 0), "a CPU-bound thread")
	require.False(t, r.active(now+minBackoff))
	for range 100 {
		now = max(now, time.Duration(r.until.Load()))
		yield(3*time.Millisecond, 0)
	}
	require.Equal(t, maxBackoff, time.Duration(r.length.Load()), "one that stays")
}

func TestYieldWaitsLetTheRunQueueEmpty(t *testing.T) {
	var g PollGroup
	w, c := waiter(&g, 1)
	require.False(t, w.yieldWait(), "nobody else waits")

	g.waiters.Store(manyWaiters)
	waits := 0
	for c.n.Store(1); w.yieldWait(); c.n.Store(1) {
		waits++
		require.LessOrEqual(t, waits, maxYieldRounds*manyWaiters+1)
	}
	require.Positive(t, waits)
	g.resetYields()
	require.True(t, w.yieldWait())
}

func TestAGroupRecoversFromYieldWaitsWithNoPoller(t *testing.T) {
	var g PollGroup
	g.yielding.Store(oneYieldWait)
	require.False(t, g.busy(time.Second, time.Second))
	require.Zero(t, g.yielding.Load())
}
