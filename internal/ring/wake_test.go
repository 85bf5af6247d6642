package ring

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// These tests hold the real calls to the steps that wakemodel_test.go explores.

// Wherever the waker's call falls among the sleeper's two, the sleeper sees the
// change or is rung, and a ring comes only once the change can be seen.
func TestWakerBetweenTheSleepersSteps(t *testing.T) {
	for name, c := range map[string]struct {
		backlog int
		want    func(*fixture)
		ready   func(*fixture) bool
		act     func(*testing.T, *fixture)
	}{
		"data": {
			want:  func(f *fixture) { f.r.WantData() },
			ready: func(f *fixture) bool { return f.r.Waiting() },
			act:   func(t *testing.T, f *fixture) { f.write(t, 1) },
		},
		"end": {
			want:  func(f *fixture) { f.r.WantData() },
			ready: func(f *fixture) bool { return f.r.End() != 0 },
			act:   func(_ *testing.T, f *fixture) { f.w.SetEnd(Finished) },
		},
		"room": {
			backlog: capacity,
			want:    func(f *fixture) { f.w.WantRoom() },
			ready:   func(f *fixture) bool { return !f.w.Blocked() },
			act:     func(t *testing.T, f *fixture) { f.read(t, piece) },
		},
	} {
		t.Run(name, func(t *testing.T) {
			for _, order := range []string{"awl", "wal", "wla"} { // act, want, look
				f := newFixture(t)
				f.write(t, c.backlog)
				f.w.Block()
				seen, rung := false, false
				f.rHost.onRing = func() {
					rung = true
					require.True(t, c.ready(f), "rung before the change")
					require.Zero(t, uint64(f.c.dataWanted.Load())|f.c.roomWanted.Load(), "rung before the flag was cleared")
				}
				f.wHost.onRing = f.rHost.onRing
				for _, step := range order {
					switch step {
					case 'a':
						c.act(t, f)
					case 'w':
						c.want(f)
					case 'l':
						seen = c.ready(f)
					}
				}
				require.Equal(t, order != "wla", seen, order)
				require.Equal(t, order != "awl", rung, order)
			}
		})
	}
}

func TestOneRingForEachRequest(t *testing.T) {
	f := newFixture(t)
	f.r.WantData()
	f.write(t, capacity)
	require.EqualValues(t, 1, f.wHost.rings.Load())

	f.w.Block()
	f.w.WantRoom()
	f.read(t, piece-1)
	require.Zero(t, f.rHost.rings.Load(), "too little room to be worth a wake-up")
	f.read(t, capacity-piece+1)
	require.EqualValues(t, 1, f.rHost.rings.Load())
}
