package ring

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRingStaysNearItsStartWhileTheReaderKeepsUp(t *testing.T) {
	f := newFixture(t)
	for range 1000 {
		f.write(t, 100)
		f.read(t, 100)
	}
	require.LessOrEqual(t, f.w.Spread(), rewindEvery)
}

func TestMarkRestartsReachButNotSpread(t *testing.T) {
	f := newFixture(t)
	f.write(t, piece)
	f.write(t, 1) // looks in vain for an empty ring, so no look is due
	f.read(t, piece+1)
	require.Equal(t, piece+1, f.w.Reach())

	f.w.Mark()
	require.Zero(t, f.w.Reach())
	f.write(t, 10)
	require.Equal(t, 10, f.w.Reach())
	require.Equal(t, piece+1, f.w.Spread())
}

func TestReaderFreesOnlyUntilTheNextWrite(t *testing.T) {
	f := newFixture(t)
	f.write(t, 2*Slack)
	f.w.Trim()
	f.read(t, Slack)
	require.EqualValues(t, Slack, f.rHost.freed.Load())

	f.write(t, 1)
	f.read(t, Slack)
	require.EqualValues(t, Slack, f.rHost.freed.Load())
}
