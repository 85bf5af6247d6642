// Package interleave runs a model of a concurrent protocol in every order of its
// steps, for tests. Go's atomics are sequentially consistent on every
// architecture, so these are all the orders that a machine can show.
package interleave

// A Step is one access to shared state by one thread. It returns where the
// thread goes next, relative to this step, or Blocked.
type Step[S comparable] func(state *S, thread int) int

// What a Step can return, besides a jump.
const (
	Blocked = 0
	Next    = 1
	Done    = 1 << 20
)

const maxThreads = 4

// Finds reports whether some order reaches a state that is bad, or leaves a
// thread blocked for ever.
func Finds[S comparable](bad func(S) bool, threads ...[]Step[S]) bool {
	type world struct {
		state S
		at    [maxThreads]int
	}
	seen := map[world]bool{}
	var explore func(w world) bool
	explore = func(w world) bool {
		if seen[w] {
			return false
		}
		seen[w] = true
		unfinished, moved := false, false
		for t, steps := range threads {
			if w.at[t] >= len(steps) {
				continue
			}
			unfinished = true
			next := w
			if jump := steps[w.at[t]](&next.state, t); jump != Blocked {
				moved, next.at[t] = true, min(w.at[t]+jump, len(steps))
				if bad(next.state) || explore(next) {
					return true
				}
			}
		}
		return unfinished && !moved
	}
	return explore(world{})
}
