// Package mono is real, monotonic time: a clock whose readings fit an atomic
// integer, and timers that follow it.
//
// Inside a bubble of testing/synctest, package time is fake, and a new timer,
// channel or goroutine belongs to that bubble for good. A connection waits for
// another process and can outlive the bubble, so it takes those from here.
package mono

import (
	"math"
	"time"
)

// The epoch lies in the past so that every reading is positive.
var (
	epoch      = time.Now().Add(-time.Second)
	epochNanos = calibrate()
)

// calibrate returns nanotime's reading at the epoch. It errs early, by the time
// between two readings, so that a deadline of time.Now has always passed.
func calibrate() int64 {
	closest := int64(math.MinInt64)
	for range 8 {
		closest = max(closest, nanotime()-int64(time.Since(epoch)))
	}
	return closest
}

// Now returns the time since the epoch.
func Now() time.Duration { return time.Duration(nanotime() - epochNanos) }

// NextTick returns the first reading after now at which the host's own clock is a
// multiple of period. Every process on the host comes to the same moments.
func NextTick(now, period time.Duration) time.Duration {
	return now + period - (now+time.Duration(epochNanos))%period
}

// At returns the reading that the clock has, or had, at t. It saturates.
func At(t time.Time) time.Duration {
	if isMonotonic(t) {
		return t.Sub(epoch)
	}
	// The wall clock may have been set since the epoch, or be a bubble's. As in
	// package net, what counts is how far off t is.
	left, now := time.Until(t), Now()
	return now + min(left, math.MaxInt64-now)
}

// Time is the inverse of At.
func Time(reading time.Duration) time.Time {
	if InBubble() {
		return time.Now().Add(reading - Now())
	}
	return epoch.Add(reading)
}

// Deadline is Time for a descriptor's deadline, where 0 stands for none.
func Deadline(reading time.Duration) time.Time {
	if reading == 0 {
		return time.Time{}
	}
	return Time(reading)
}

func isMonotonic(t time.Time) bool {
	return t != t.Round(0) // Round strips a monotonic reading
}
