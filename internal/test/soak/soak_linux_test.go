package soak

import (
	"flag"
	"math/rand/v2"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/test/testenv"
)

var duration = flag.Duration("soak", 3*time.Second, "how long TestSoak runs")

// A workerSet is all the workers. It holds their listeners, so that no other
// process gets a dead worker's port.
type workerSet struct {
	*testing.T
	listeners [workers]*os.File
	addresses []string
	children  [workers]*testenv.Child
	fresh     [workers]testenv.Holdings

	kills, stops int
}

func newWorkerSet(t *testing.T) *workerSet {
	w := &workerSet{T: t}
	for i := range workers {
		ln := testenv.Listen(t, net.Listen, "127.0.0.1:0")
		file, err := ln.(*net.TCPListener).File()
		require.NoError(t, err)
		t.Cleanup(func() { _ = file.Close() })
		w.listeners[i], w.addresses = file, append(w.addresses, ln.Addr().String())
		w.spawn(i)
	}
	for i := range survivors {
		w.fresh[i] = w.measure(i)
	}
	return w
}

func (w *workerSet) spawn(i int) {
	w.children[i] = testenv.StartChild(w, w.listeners[i])
	testenv.Ask[none](w.children[i], "Serve", i%2 == 1) // half of the survivors, and half of the rest
}

func (w *workerSet) start(i int) { testenv.Ask[none](w.children[i], "Start", Place{i, w.addresses}) }

func (w *workerSet) measure(i int) testenv.Holdings {
	return testenv.Ask[testenv.Holdings](w.children[i], "Measure", none{})
}

// injectFault stops a worker, kills one, or does both.
func (w *workerSet) injectFault(r *rand.Rand, longest time.Duration) {
	i := r.IntN(workers)
	kill := i >= survivors && r.IntN(4) > 0
	if !kill || r.IntN(3) == 0 {
		w.stops++
		w.children[i].Stop()
		time.Sleep(time.Duration(r.Int64N(int64(longest) >> r.IntN(12))))
	}
	if !kill {
		w.children[i].Continue()
		return
	}
	w.kills++
	w.children[i].Kill()
	w.spawn(i)
	w.start(i)
}

// rest ends the traffic, and asserts that the survivors hold no more than they
// did before any.
func (w *workerSet) rest() {
	var tallies [workers]Tally
	for i, c := range w.children {
		tallies[i] = testenv.Ask[Tally](c, "Rest", none{})
	}
	for i := range survivors {
		now := w.measure(i)
		for giveUp := time.Now().Add(testenv.Patience); !now.Within(w.fresh[i]); now = w.measure(i) {
			require.True(w, time.Now().Before(giveUp), "worker %d has grown from %+v to %+v", i, w.fresh[i], now)
			time.Sleep(10 * time.Millisecond)
		}
		w.Logf("%d kills, %d stops; worker %d: %+v %+v", w.kills, w.stops, i, tallies[i], now)
		// A dial to a worker that is stopped or dead stays on TCP.
		require.Greater(w, tallies[i].OnSHM, (tallies[i].Whole-tallies[i].OverBudget)/10, "too few sessions upgrade")
	}
}

func TestSoak(t *testing.T) {
	r, w := random(t), newWorkerSet(t)
	t.Logf("at %v, with %+v", w.addresses, w.fresh[:survivors])
	round := min(*duration, 30*time.Second)
	longest := min(round/3, 8*time.Second) // in a long run, past every time-out of set-up
	for end := time.Now().Add(*duration); time.Now().Before(end) && !t.Failed(); {
		for i := range workers {
			w.start(i)
		}
		for pause := time.Now().Add(min(round, time.Until(end))); time.Now().Before(pause); {
			time.Sleep(time.Duration(r.Int64N(int64(200 * time.Millisecond))))
			w.injectFault(r, longest)
		}
		w.rest()
	}
}
