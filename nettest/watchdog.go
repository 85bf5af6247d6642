package nettest

import (
	"io"
	"testing"
	"time"
)

// watchdog bounds every wait. It only turns a hang into a failure, so it is far
// longer than an emulated machine needs.
const watchdog = 2 * time.Minute

// own closes the closers when the test ends. If the test hangs, it fails the
// test and closes them early, to release whatever call is stuck.
func own(t *testing.T, closers ...io.Closer) {
	closeAll := func() {
		for _, c := range closers {
			c.Close()
		}
	}
	reported := make(chan struct{})
	timer := time.AfterFunc(watchdog, func() {
		t.Errorf("still running after %v:\n%s", watchdog, allStacks())
		close(reported)
		closeAll()
	})
	t.Cleanup(func() {
		// The timer still runs here, because Close may be the call that hangs.
		closeAll()
		if !timer.Stop() {
			<-reported
		}
	})
}

// eventually polls for a state that no event announces.
func eventually(t *testing.T, what string, reached func() bool) {
	t.Helper()
	giveUp := time.Now().Add(watchdog)
	for pause := 100 * time.Microsecond; !reached(); pause = min(2*pause, 50*time.Millisecond) {
		if time.Now().After(giveUp) {
			t.Fatalf("waited %v for %s:\n%s", watchdog, what, allStacks())
		}
		time.Sleep(pause)
	}
}
