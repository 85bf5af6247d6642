package mono

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// InBubble reports whether the caller runs in a bubble of testing/synctest,
// whose clock has no monotonic reading.
func InBubble() bool { return !isMonotonic(time.Now()) }

// Outside calls f outside any bubble. The timers, channels and goroutines that
// f makes are real, and serve callers in any bubble or none. f must not run the
// application's code, whose own channels may belong to the bubble.
func Outside(f func()) {
	if InBubble() {
		escape(f)
	} else {
		f()
	}
}

// escape runs f from a cleanup. A go statement would inherit the bubble, and
// the runtime's own goroutines are the only others that need none of ours to be
// kept waiting. So each call costs a garbage collection, but only in tests.
func escape(f func()) {
	var started atomic.Bool
	var running sync.Mutex // a mutex belongs to no bubble
	running.Lock()
	var handOver atomic.Pointer[func()] // orders the caller before f, for the race detector
	handOver.Store(&f)
	runtime.AddCleanup(new(*byte), func(handOver *atomic.Pointer[func()]) {
		f := *handOver.Load()
		started.Store(true)
		go func() {
			defer running.Unlock()
			f()
		}()
	}, &handOver)
	for !started.Load() {
		runtime.GC()
		runtime.Gosched()
	}
	running.Lock()
}

// OutsideContext is Outside for a function that obeys ctx, which may be the
// bubble's. As in package net, the time that is left of ctx passes for real.
func OutsideContext(ctx context.Context, f func(context.Context)) {
	if !InBubble() {
		f(ctx)
		return
	}
	deadline, bounded := ctx.Deadline()
	left := time.Until(deadline)
	var free context.Context
	var cancel context.CancelFunc
	escape(func() {
		if bounded {
			free, cancel = context.WithTimeout(context.Background(), left)
		} else {
			free, cancel = context.WithCancel(context.Background())
		}
		free.Done() // makes the channel
	})
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	escape(func() { f(free) })
}

// A Timer is a time.Timer that follows real time.
type Timer struct{ *time.Timer }

// AfterFunc is time.AfterFunc in real time. f runs outside any bubble.
func AfterFunc(d time.Duration, f func()) *Timer {
	t := new(Timer)
	Outside(func() { t.Timer = time.AfterFunc(d, f) })
	return t
}

// Reset is as on a time.Timer.
func (t *Timer) Reset(d time.Duration) {
	if InBubble() { // Outside would allocate in either case
		escape(func() { t.Timer.Reset(d) })
	} else {
		t.Timer.Reset(d)
	}
}

// Rearm resets t, or makes it if it is nil, and returns it. f is the same each time.
// A closure or a method value allocates in either case, so it is not for each message.
func Rearm(t *Timer, d time.Duration, f func()) *Timer {
	if t == nil {
		return AfterFunc(d, f)
	}
	t.Reset(d)
	return t
}
