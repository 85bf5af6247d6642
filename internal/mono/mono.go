// Package mono is a monotonic clock whose readings fit an atomic integer.
package mono

import "time"

// The epoch lies in the past so that every reading is positive.
var epoch = time.Now().Add(-time.Second)

// Now returns the time since the epoch. It reads one clock where time.Now
// reads two.
func Now() time.Duration { return time.Since(epoch) }

// At returns the reading that the clock has, or had, at t. It saturates.
func At(t time.Time) time.Duration {
	if t == t.Round(0) { //nolint:staticcheck // == tells whether Round stripped a monotonic reading
		// The wall clock may have been set since the epoch.
		now := time.Now()
		t = now.Add(t.Sub(now))
	}
	return t.Sub(epoch)
}

// Time is the inverse of At.
func Time(reading time.Duration) time.Time { return epoch.Add(reading) }
