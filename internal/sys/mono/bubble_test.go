package mono

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheClockIsRealInABubble(t *testing.T) {
	before := Now()
	synctest.Test(t, func(t *testing.T) {
		require.True(t, InBubble())
		time.Sleep(1000 * time.Hour)
		require.InDelta(t, before, Now(), float64(time.Hour))
		require.InDelta(t, Now()+5*time.Hour, At(time.Now().Add(5*time.Hour)), float64(time.Hour))
		require.InDelta(t, 5*time.Hour, time.Until(Time(Now()+5*time.Hour)), float64(time.Hour))
	})
	require.False(t, InBubble())
}

func TestATimerServesEveryBubble(t *testing.T) {
	fired := make(chan bool)
	var timer *Timer
	synctest.Test(t, func(t *testing.T) {
		timer = AfterFunc(time.Millisecond, func() { fired <- InBubble() })
		require.False(t, <-fired)
	})
	timer.Reset(time.Millisecond)
	require.False(t, <-fired)
	synctest.Test(t, func(*testing.T) { timer.Reset(time.Millisecond) })
	require.False(t, <-fired)
}

func TestABubblesContextEndsOutsideIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wait := func(ctx context.Context) (err error) {
			OutsideContext(ctx, func(ctx context.Context) {
				assert.False(t, InBubble())
				<-ctx.Done()
				err = ctx.Err()
			})
			return err
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		require.ErrorIs(t, wait(ctx), context.DeadlineExceeded)
		cancel()
		ctx, cancel = context.WithCancel(t.Context())
		go cancel()
		require.ErrorIs(t, wait(ctx), context.Canceled)
	})
}
