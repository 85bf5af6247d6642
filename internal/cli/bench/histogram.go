package bench

import (
	"math/bits"
	"time"
)

// A Histogram counts durations in buckets that are at most 3% wide.
type Histogram map[int]int64

const mantissaBits = 5

func bucketOf(d time.Duration) int {
	shift := max(bits.Len64(uint64(d))-mantissaBits-1, 0)
	return shift<<mantissaBits + int(d>>shift)
}

// middleOf is the inverse of bucketOf.
func middleOf(bucket int) time.Duration {
	shift := max(bucket>>mantissaBits-1, 0)
	return time.Duration(bucket-shift<<mantissaBits)<<shift + 1<<shift/2
}

// Add counts one sample.
func (h Histogram) Add(d time.Duration) { h[bucketOf(max(d, 0))]++ }

func (h Histogram) merge(other Histogram) {
	for bucket, n := range other {
		h[bucket] += n
	}
}

// Quantile returns the duration that a share q of the samples do not exceed, or
// 0 if there are none.
func (h Histogram) Quantile(q float64) time.Duration {
	var total, seen int64
	last := 0
	for bucket, n := range h {
		total, last = total+n, max(last, bucket)
	}
	for bucket := range last {
		if seen += h[bucket]; seen > 0 && float64(seen) >= q*float64(total) {
			return middleOf(bucket)
		}
	}
	return middleOf(last)
}
