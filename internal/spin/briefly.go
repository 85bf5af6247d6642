package spin

import "github.com/l5net/l5/internal/sys/mono"

// Briefly polls done for a short while, if there is a CPU to spare, and reports
// whether it came true. It is for a wait that happens once, such as a step of a
// handshake, where no history says whether polling pays.
func Briefly(done func() bool) bool {
	now := mono.Now()
	if !spareCPU() || rivals.active(now) {
		return false
	}
	for end := now + defaultBudget; !done(); giveWay(now) {
		if now = mono.Now(); now > end {
			return false
		}
	}
	return true
}
