package spin

import (
	"runtime"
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
		require.False(t, g.busy((i+1)*time.Millisecond, defaultBudget))
	}
	require.True(t, g.busy(101*time.Millisecond, time.Millisecond), "unless the budget is long")
}

func TestANegativeBudgetNeverPolls(t *testing.T) {
	var g PollGroup
	w, c := waiter(&g, 1)
	g.spareCPU.Store(true)
	w.SetBudget(-1)
	for range 100 {
		require.False(t, w.Wait(false))
	}
	require.EqualValues(t, 1, c.n.Load())
}

// bets returns how many of n are made, 10 µs apart from *now on, if each has that gain.
func bets(a *account, now *time.Duration, n int, gain time.Duration) (made int) {
	for range n {
		if *now += 10 * time.Microsecond; a.due(*now) {
			made++
			a.book(gain, defaultBudget, *now)
		}
	}
	return made
}

func TestABetThatKeepsLosingIsRare(t *testing.T) {
	var a account
	now := time.Second
	require.Less(t, bets(&a, &now, 100_000, -defaultBudget), 250)
	now += maxPause
	require.Equal(t, 1000, bets(&a, &now, 1000, 0), "it is tried again")
}

func TestCreditRidesOutAStallButNotAChange(t *testing.T) {
	var a account
	now := time.Second
	bets(&a, &now, 100_000, defaultBudget/2)
	a.book(-10*time.Millisecond, defaultBudget, now)
	require.False(t, a.paused())
	for lost := 0; !a.paused(); lost++ {
		require.Less(t, lost, maxCredit)
		bets(&a, &now, 1, -defaultBudget)
	}
}

func TestEndsThatLoseApartTryAgainTogether(t *testing.T) {
	var a, b account
	start := mono.NextTick(time.Second, minPause)
	a.book(-grant*defaultBudget-1, defaultBudget, start+minPause/4)
	b.book(-grant*defaultBudget-minPause/100, defaultBudget, start+minPause/2)
	for _, end := range []*account{&a, &b} {
		require.False(t, end.due(start+minPause-1))
		require.True(t, end.due(start+minPause))
	}
}

func TestALostTimeSlicePausesLongAtOnce(t *testing.T) {
	for loss, want := range map[time.Duration]time.Duration{
		3 * time.Millisecond:  32 * time.Millisecond,
		10 * time.Millisecond: maxPause,
		1000 * time.Hour:      maxPause,
	} {
		var a account
		a.book(-loss, defaultBudget, time.Second)
		require.Equal(t, want, a.pause, loss)
	}
}

func TestWaitsThatExpirePausePolling(t *testing.T) {
	var g PollGroup
	w, _ := waiter(&g, -1)
	for waits := 0; !g.polling.paused(); waits++ {
		require.LessOrEqual(t, waits, grant)
		require.False(t, w.poll(mono.Now()))
	}
	g.polling.until.Add(int64(time.Hour))
	g.spareCPU.Store(true)
	w, c := waiter(&g, 1)
	require.False(t, w.Wait(false))
	require.EqualValues(t, 1, c.n.Load())
}

func TestASleepingPeerEarnsNoCredit(t *testing.T) {
	for woke, want := range map[bool]time.Duration{true: 0, false: defaultBudget / 4 * 3} {
		var g PollGroup
		w, _ := waiter(&g, 1)
		w.woke = woke
		g.cpu.yielded = mono.Now()
		require.True(t, w.poll(g.cpu.yielded))
		require.Equal(t, want, g.polling.balance)
	}
}

type finished struct{ atomic.Bool }

func (f *finished) Done(time.Duration) bool { return f.Load() }

// A gRPC reader waits while the goroutines that it has fed work on the answer.
func TestShortTurnsOfOtherGoroutinesDoNotUseUpAWait(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	const budget, turn = 40 * time.Millisecond, time.Millisecond
	outlasts := func() bool {
		var (
			w      Waiter
			work   finished
			worker sync.WaitGroup
		)
		w.Init(new(PollGroup), &work)
		w.SetBudget(budget)
		worker.Go(func() {
			for range 2 * budget / turn {
				for end := mono.Now() + turn; mono.Now() < end; {
					continue
				}
				runtime.Gosched()
			}
			work.Store(true)
		})
		defer worker.Wait()
		return w.poll(mono.Now())
	}
	for tries := 1; !outlasts(); tries++ { // the host may stall a turn past the budget
		require.Less(t, tries, 50)
	}
}

func TestEndsThatTakeTurnsOnOneCPUStopYielding(t *testing.T) {
	var cpu turns
	now := time.Second
	require.False(t, cpu.loneYields(loneSpan-1, now))
	for range maxHandoffs {
		cpu.answered(false, 0, now)
		cpu.answered(true, loneSpan, now)
		require.True(t, cpu.loneYields(loneSpan, now), "a quick answer shows that they are apart")
	}
	for range maxHandoffs - 1 {
		cpu.answered(true, loneSpan, now)
	}
	require.False(t, cpu.loneYields(loneSpan, now))
	require.True(t, cpu.loneYields(loneSpan, now+keepCPUFor))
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
	require.EqualValues(t, waits, g.resetYields())
	require.True(t, w.yieldWait())
}

func TestBriefPollsThatKeepFailingPause(t *testing.T) {
	t.Cleanup(func() { brief.until.Store(0) })
	for polls := 0; usableCPUs() > 1 && !brief.paused(); polls++ {
		require.LessOrEqual(t, polls, grant)
		require.False(t, Briefly(func() bool { return false }))
	}
	brief.until.Add(int64(time.Hour))
	require.False(t, Briefly(func() bool { return true }), "it is not even asked")
}
