package ring

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// A world is one state of a model of the protocol in the package comment. Each
// step is one access to shared state, and steps interleave in every order,
// which is all that sequentially consistent atomics allow.
type world struct {
	index          int  // shared
	wanted, rung   bool // shared
	consumed       int  // the sleeper's
	sawWanted      bool // the waker's
	sleeper, waker int  // the next step of each
}

// A step changes a world, or returns false if it has to wait.
type step func(*world) bool

func arm(w *world) bool { w.wanted = true; return true }

// look starts the sleeper again if the index has moved.
func look(w *world) bool {
	if w.index != w.consumed {
		w.consumed, w.sleeper = w.index, 0
	}
	return true
}

func sleep(w *world) bool {
	woken := w.rung
	w.rung = false
	return woken
}

func publish(w *world) bool    { w.index++; return true }
func loadWanted(w *world) bool { w.sawWanted = w.wanted; return true }
func ringBell(w *world) bool   { w.rung = w.rung || w.sawWanted; return true }

func swapWanted(w *world) bool {
	if w.sawWanted {
		w.sawWanted, w.wanted = w.wanted, false
	}
	return true
}

// losesWakeUp reports whether some order of steps leaves the sleeper asleep for
// good with a message unread.
func losesWakeUp(sleeper, waker []step) bool {
	const messages = 3
	seen := map[world]bool{}
	var explore func(world) bool
	explore = func(w world) bool {
		if seen[w] {
			return false
		}
		seen[w] = true
		next := w
		next.sleeper = (w.sleeper + 1) % len(sleeper)
		awake := sleeper[w.sleeper](&next)
		if awake && explore(next) {
			return true
		}
		if w.waker == messages*len(waker) {
			return !awake && w.consumed != w.index
		}
		next = w
		next.waker++
		waker[w.waker%len(waker)](&next)
		return explore(next)
	}
	return explore(world{})
}

func TestWakeUpProtocol(t *testing.T) {
	sleeper := []step{look, arm, look, sleep}
	waker := []step{publish, loadWanted, swapWanted, ringBell}
	require.False(t, losesWakeUp(sleeper, waker))

	for name, broken := range map[string][]step{
		"no second look":     {look, arm, sleep},
		"no request":         {look, look, sleep},
		"looks, then asks":   {look, look, arm, sleep},
		"sleeps, then looks": {look, arm, sleep, look},
	} {
		require.True(t, losesWakeUp(broken, waker), "sleeper: %s", name)
	}
	for name, broken := range map[string][]step{
		"no ring":               {publish, loadWanted, swapWanted},
		"loads, then publishes": {loadWanted, publish, swapWanted, ringBell},
		"rings, then publishes": {loadWanted, swapWanted, ringBell, publish},
		"rings, then clears":    {publish, loadWanted, ringBell, swapWanted},
	} {
		require.True(t, losesWakeUp(sleeper, broken), "waker: %s", name)
	}
}
