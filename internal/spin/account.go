package spin

import (
	"sync/atomic"
	"time"

	"github.com/l5net/l5/internal/sys/mono"
)

// An account's limits, in stakes. A stake is what one bet can be expected to lose.
const (
	// grant is what a trial of the bet may lose.
	grant = 20

	// maxCredit rides out a few lost time slices. It is also all that can be lost
	// when the traffic changes.
	maxCredit = 200

	// A bet that has lost its grant pauses for up to minPause, and four times as
	// long after each further loss.
	minPause, maxPause = 2 * time.Millisecond, 512 * time.Millisecond

	// One bet can lose a whole time slice, far more than the grant. So a pause is
	// also this many times as long as the overdraft.
	pausePerOverdraft = 32
)

// An account judges a bet by what it has saved, less what it has cost. One goroutine
// at a time may book.
type account struct {
	balance time.Duration // beyond the grant
	pause   time.Duration // the last one's length
	until   atomic.Int64  // mono.Now at the end of this one, or 0
}

// paused may be true until the next call of due.
func (a *account) paused() bool { return a.until.Load() != 0 }

// due reports whether to bet now.
func (a *account) due(now time.Duration) bool {
	until := a.until.Load()
	return until == 0 || until <= int64(now) && a.until.CompareAndSwap(until, 0)
}

// book adds gain, which is negative for a loss.
func (a *account) book(gain, stake, now time.Duration) {
	switch a.balance += gain; {
	case a.balance >= maxCredit*stake:
		a.balance, a.pause = maxCredit*stake, 0
	case a.balance < -grant*stake:
		overdraft, pause := -a.balance-grant*stake, max(4*a.pause, minPause)
		for pause < maxPause && pause/pausePerOverdraft < overdraft {
			pause *= 4
		}
		a.balance, a.pause = 0, min(pause, maxPause)
		// Polling pays when both ends poll, so they have to try again together.
		a.until.Store(int64(mono.NextTick(now, a.pause)))
	}
}
