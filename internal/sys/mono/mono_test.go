package mono

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestNowIsPositiveAndAgreesWithAt(t *testing.T) {
	before, at, after := Now(), At(time.Now()), Now()
	require.Positive(t, before)
	require.LessOrEqual(t, before-time.Millisecond, at, "Now leads by the error of its calibration")
	require.LessOrEqual(t, at, after)
}

func TestTimeInvertsAt(t *testing.T) {
	for _, reading := range []time.Duration{-time.Hour, 0, 1, Now(), 24 * time.Hour} {
		require.Equal(t, reading, At(Time(reading)))
	}
	require.True(t, Time(0).Before(time.Now()), "a sleeper is woken with this deadline")
}

func TestAtTakesWallClockTimes(t *testing.T) {
	for _, offset := range []time.Duration{-time.Hour, 0, time.Hour} {
		when := time.Now().Add(offset)
		for _, wall := range []time.Time{when.Round(0), when.UTC(), time.Unix(0, when.UnixNano())} {
			// The two clocks are not read at the same instant.
			require.InDelta(t, At(when), At(wall), float64(time.Minute))
		}
	}
}

func TestAtSaturates(t *testing.T) {
	const year = 365 * 24 * time.Hour
	for _, past := range []time.Time{{}, time.Unix(1, 0), time.Unix(-1<<60, 0), time.Now().Add(math.MinInt64)} {
		require.Less(t, At(past), -50*year, past)
	}
	for _, future := range []time.Time{time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC), time.Unix(1<<60, 0), time.Now().Add(math.MaxInt64)} {
		require.Greater(t, At(future), 290*year, future)
		require.Greater(t, time.Until(Time(At(future))), 290*year, future)
	}
}

func TestDeadlineOfZeroIsNone(t *testing.T) {
	require.Zero(t, Deadline(0))
	require.Equal(t, Time(1), Deadline(1))
}
