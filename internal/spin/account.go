package spin

import (
	"sync/atomic"
	"time"
)

// An account's limits, in stakes. A stake is what one bet can be expected to lose.
const (
	// grant is what a trial of the bet may lose.
	grant = 20

	// maxCredit rides out a few lost time slices. It is also all that can be lost
	// when the traffic changes.
	maxCredit = 200

	// A bet that has lost its grant is passed over minPause times, and four times as
	// often after each further loss. In the end, fewer than 1% are made.
	minPause, maxPause = 128, 8192
)

// An account judges a bet by what it has saved, less what it has cost. One goroutine
// at a time may book.
type account struct {
	balance time.Duration // beyond the grant
	pause   int32         // the last one's length
	left    atomic.Int32  // of this one
}

func (a *account) paused() bool { return a.left.Load() > 0 }

// due reports whether to bet now.
func (a *account) due() bool { return !a.paused() || a.left.Add(-1) < 0 }

// book adds gain, which is negative for a loss.
func (a *account) book(gain, stake time.Duration) {
	switch a.balance += gain; {
	case a.balance >= maxCredit*stake:
		a.balance, a.pause = maxCredit*stake, 0
	case a.balance < -grant*stake:
		a.balance, a.pause = 0, min(max(4*a.pause, minPause), maxPause)
		a.left.Store(a.pause)
	}
}
