package budget

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/l5net/l5/internal/sys/mono"
)

const (
	// Floor is what one direction of a connection may hold however full Buffers is.
	Floor = 16 << 10

	// reviewAfter is how long refusals gather before one look serves them all.
	reviewAfter = 100 * time.Millisecond

	// Readers make room unnoticed, so reviews go on while a writer waits, as TCP's
	// retries do. One in a while relieves all waiters, which drops those that wait no more.
	reviewEvery = time.Second
	purgeAfter  = 30 * time.Second
)

// Buffers counts the memory that holds unread bytes, or is kept for the next. It
// refuses new connections itself, and holds the others back through Allowance.
var Buffers = New("buffer bytes (L5NET_BUFFER_BUDGET, or an eighth of memory)", func() int64 {
	return cmp.Or(ByProgram.bytes.Load(), ByEnvironment.bytes.Load(), eighthOfMemory())
})

func init() { Buffers.Recount = shedUnlessRecent }

// Allowance returns how many more bytes a connection may take. It holds so many
// already, and its peer's connections do together. spare bytes are counted, but are
// the caller's to use again.
//
// A peer may hold as much as it leaves free, which is half of the budget at most.
// The last quarter is for floors.
func Allowance(held, peerHolds, spare int64) int {
	limit := Buffers.Limit()
	free := limit - Buffers.Used() + spare
	return int(min(max(min((free-peerHolds)/2, free-limit/4), Floor-held, 0), math.MaxInt32))
}

// Plentiful reports whether the process buffers so little that a stream may hold on to
// memory that makes it faster.
func Plentiful() bool { return Buffers.Used() < min(8<<20, Buffers.Limit()/4) }

// A Keeper counts bytes in Buffers that a peer can read without its hearing of it.
type Keeper interface {
	// Recount corrects its count. With shed set, it also frees what it only keeps
	// for later. The caller may hold any connection's locks.
	Recount(shed bool)
}

// A Waiter is a connection that Allowance has held back.
type Waiter interface {
	// Relieve has it try again. It can run beside Close, or after it.
	Relieve()
}

var pressure = struct {
	sync.Mutex
	keepers map[Keeper]struct{}
	waiters map[Waiter]struct{}
	awaited atomic.Bool // there may be waiters; it can be loaded without the lock

	leastLeft int64 // at any refusal that is still waited on
	review    *mono.Timer
	reviewDue bool // within reviewAfter
	purgeAt   time.Duration
	nextShed  time.Duration
}{keepers: map[Keeper]struct{}{}, waiters: map[Waiter]struct{}{}}

// Watch has k recount when Buffers runs short or is reported, until Forget.
func Watch(k Keeper) {
	pressure.Lock()
	defer pressure.Unlock()
	pressure.keepers[k] = struct{}{}
}

// Forget undoes Watch. A recount that has begun may still reach k.
func Forget(k Keeper) {
	pressure.Lock()
	defer pressure.Unlock()
	delete(pressure.keepers, k)
}

func recount(shed bool) {
	pressure.Lock()
	keepers := slices.Collect(maps.Keys(pressure.keepers))
	pressure.Unlock()
	for _, k := range keepers {
		k.Recount(shed)
	}
}

// shedUnlessRecent spends a tenth of the time at most on a stream of refused connections.
func shedUnlessRecent() {
	began := mono.Now()
	pressure.Lock()
	due := began >= pressure.nextShed
	pressure.Unlock()
	if due {
		recount(true)
		pressure.Lock()
		defer pressure.Unlock()
		pressure.nextShed = began + 10*(mono.Now()-began)
	}
}

// Await has w relieved once, when a sixteenth of the budget has come free. A
// connection needs that only while its own reader makes no room. The caller asks
// for its allowance again afterwards, in case that has come free just before.
func Await(w Waiter) {
	pressure.Lock()
	defer pressure.Unlock()
	if len(pressure.waiters) == 0 {
		pressure.leastLeft, pressure.purgeAt = math.MaxInt64, mono.Now()+purgeAfter
	}
	pressure.leastLeft = min(pressure.leastLeft, Buffers.Left())
	pressure.waiters[w] = struct{}{}
	pressure.awaited.Store(true)
	reviewSoon()
}

// Cancel undoes Await.
func Cancel(w Waiter) {
	pressure.Lock()
	defer pressure.Unlock()
	delete(pressure.waiters, w)
	pressure.awaited.Store(len(pressure.waiters) > 0)
}

// Release gives n bytes back to Buffers.
func Release(n int64) {
	if Buffers.Add(-n); !pressure.awaited.Load() {
		return
	}
	pressure.Lock()
	defer pressure.Unlock()
	if eased() {
		reviewSoon()
	}
}

// eased and reviewSoon need pressure's lock.
func eased() bool {
	return len(pressure.waiters) > 0 && Buffers.Left()-pressure.leastLeft > Buffers.Limit()/16
}

func reviewSoon() {
	if !pressure.reviewDue {
		pressure.review, pressure.reviewDue = mono.Rearm(pressure.review, reviewAfter, review), true
	}
}

// review runs on a timer, where it holds no connection's lock.
func review() {
	if pressure.awaited.Load() {
		recount(true)
	}
	var waiters map[Waiter]struct{}
	pressure.Lock()
	pressure.reviewDue = false
	if eased() || mono.Now() > pressure.purgeAt {
		waiters, pressure.waiters = pressure.waiters, map[Waiter]struct{}{}
		pressure.awaited.Store(false)
	} else if len(pressure.waiters) > 0 {
		pressure.review.Reset(reviewEvery)
	}
	pressure.Unlock()
	for w := range waiters {
		w.Relieve()
	}
}
