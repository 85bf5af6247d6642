package spin

import (
	"sync"

	"github.com/l5net/l5/internal/sys/mono"
)

// brief is the account of the waits in set-up. Its lock lets one poll at a time.
var brief struct {
	sync.Mutex
	account
}

// Briefly polls cond for a short while, if that has been paying, and reports whether
// it came true. It is for a wait that happens once, such as a step of a dial. The peer
// has just been woken, perhaps onto this CPU, so it yields that from the start.
func Briefly(cond func() bool) (met bool) {
	began := mono.Now()
	if usableCPUs() < 2 || !brief.due(began) || !brief.TryLock() {
		return false
	}
	defer brief.Unlock()
	now := began
	for met = cond(); !met && now-began < defaultBudget; met = cond() {
		yieldCPU()
		now = mono.Now()
	}
	gain := began - now
	if met {
		gain += defaultBudget / 2
	}
	brief.book(gain, defaultBudget, now)
	return met
}
