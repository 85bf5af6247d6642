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

// A fleet is the workers. It holds their listeners, so that no stranger can get
// a dead worker's port.
type fleet struct {
	*testing.T
	listeners [workers]*os.File
	addresses []string
	children  [workers]*testenv.Child
	fresh     [workers]testenv.Holdings

	kills, stops int
}

func newFleet(t *testing.T) *fleet {
	f := &fleet{T: t}
	for i := range workers {
		ln := testenv.Listen(t, net.Listen, "127.0.0.1:0")
		file, err := ln.(*net.TCPListener).File()
		require.NoError(t, err)
		t.Cleanup(func() { _ = file.Close() })
		f.listeners[i], f.addresses = file, append(f.addresses, ln.Addr().String())
		f.spawn(i)
	}
	for i := range survivors {
		f.fresh[i] = f.measure(i)
	}
	return f
}

func (f *fleet) spawn(i int) {
	f.children[i] = testenv.StartChild(f, f.listeners[i])
	testenv.Ask[none](f.children[i], "Serve", none{})
}

func (f *fleet) start(i int) { testenv.Ask[none](f.children[i], "Start", Place{i, f.addresses}) }

func (f *fleet) measure(i int) testenv.Holdings {
	return testenv.Ask[testenv.Holdings](f.children[i], "Measure", none{})
}

// harm stops a worker, kills one, or does both.
func (f *fleet) harm(r *rand.Rand, longest time.Duration) {
	i := r.IntN(workers)
	kill := i >= survivors && r.IntN(4) > 0
	if !kill || r.IntN(3) == 0 {
		f.stops++
		f.children[i].Stop()
		time.Sleep(time.Duration(r.Int64N(int64(longest) >> r.IntN(12))))
	}
	if !kill {
		f.children[i].Continue()
		return
	}
	f.kills++
	f.children[i].Kill()
	f.spawn(i)
	f.start(i)
}

// rest ends the traffic, and asserts that the survivors hold no more than they
// did before any.
func (f *fleet) rest() {
	var tallies [workers]Tally
	for i, c := range f.children {
		tallies[i] = testenv.Ask[Tally](c, "Rest", none{})
	}
	for i := range survivors {
		now := f.measure(i)
		for giveUp := time.Now().Add(testenv.Patience); !now.Within(f.fresh[i]); now = f.measure(i) {
			require.True(f, time.Now().Before(giveUp), "worker %d has grown from %+v to %+v", i, f.fresh[i], now)
			time.Sleep(10 * time.Millisecond)
		}
		f.Logf("%d kills, %d stops; worker %d: %+v %+v", f.kills, f.stops, i, tallies[i], now)
		// A dial to a worker that is stopped or dead stays on TCP.
		require.Greater(f, tallies[i].OnSHM, tallies[i].Whole/10, "too few sessions upgrade")
	}
}

func TestSoak(t *testing.T) {
	r, f := random(t), newFleet(t)
	t.Logf("at %v, with %+v", f.addresses, f.fresh[:survivors])
	round := min(*duration, 30*time.Second)
	longest := min(round/3, 8*time.Second) // in a long run, past every time-out of set-up
	for end := time.Now().Add(*duration); time.Now().Before(end) && !t.Failed(); {
		for i := range workers {
			f.start(i)
		}
		for pause := time.Now().Add(min(round, time.Until(end))); time.Now().Before(pause); {
			time.Sleep(time.Duration(r.Int64N(int64(200 * time.Millisecond))))
			f.harm(r, longest)
		}
		f.rest()
	}
}
