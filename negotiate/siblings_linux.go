package negotiate

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/l5net/l5/internal/handshake"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/sys/sock"
	"github.com/l5net/l5/internal/wire"
)

// A dialer cannot know which of an address's listeners the kernel will pick. So
// it knocks at every door, and goes on with the one that claims the connection.

var errFull = reason.ErrLimit.With("the listener's queue of knocks is full")

// A call is a connection to one door.
type call struct {
	ch   *channel
	name string
}

// A family is the doors of one address.
type family struct {
	name string // of slot 0
	top  int    // the highest slot that was held
}

// families lets a dial find the survivors before they have moved down.
var families = struct {
	sync.Mutex
	of map[netip.AddrPort]family
}{of: map[netip.AddrPort]family{}}

// callDoors connects to every door that serves target.
func callDoors(target netip.AddrPort) ([]call, error) {
	families.Lock()
	f := families.of[target]
	families.Unlock()

	var calls []call
	side, name, err := sock.Dial(doorNames(target)...)
	switch {
	case err == nil:
		calls = append(calls, call{newChannel(side), name})
	case errors.Is(err, syscall.EAGAIN):
		err = errFull
	case !errors.Is(err, syscall.ECONNREFUSED):
		return nil, reason.ErrSystem.Because(err)
	case f.name == "":
		return nil, errNoDoor
	default:
		name, err = f.name, errNoDoor
	}
	if f.name != name {
		f = family{name: name}
	}
	calls = f.callSiblings(calls)

	families.Lock()
	defer families.Unlock()
	if calls == nil {
		delete(families.of, target)
		return nil, err
	}
	if len(families.of) >= maxHosts {
		clear(families.of)
	}
	families.of[target] = f
	return calls, nil
}

// callSiblings adds the doors above slot 0 to calls, and updates f.top.
func (f *family) callSiblings(calls []call) []call {
	last := f.top
	f.top = 0
	for {
		var names []string
		for slot := f.top + 1; slot <= max(last, f.top)+slotGap && slot < maxSiblings; slot++ {
			names = append(names, slotName(f.name, slot))
		}
		if names == nil {
			return calls
		}
		side, name, err := sock.Dial(names...)
		if err == nil {
			calls = append(calls, call{newChannel(side), name})
		} else if !errors.Is(err, syscall.EAGAIN) {
			return calls
		}
		f.top += 1 + slices.Index(names, name)
	}
}

// An answer is what came of one call.
type answer struct {
	call  call
	claim wire.Claim
	err   error
}

var errUnclaimed = reason.ErrPlainPeer.With("a process that did not get the knock has the connection")

// firstClaim returns the first good claim among k's doors. Failing that, its
// error is a time-out if any door was silent. It gives up if other, which is
// silent while a claim is due, has something to say.
func (k *knock) firstClaim(ctx context.Context, other handshake.Channel, deadline time.Time) answer {
	ctx, cancel := context.WithCancel(ctx)
	answers := make(chan answer, len(k.calls)+1)
	var hearing sync.WaitGroup
	defer hearing.Wait()
	defer cancel()
	for _, c := range k.calls {
		hearing.Go(func() {
			defer c.ch.obey(ctx)()
			answers <- k.hear(ctx, c, deadline)
		})
	}
	hearing.Go(func() {
		_ = other.SetReadDeadline(deadline)
		release := newChannel(other).obey(ctx)
		if other.Await(other.Readable) == nil {
			answers <- answer{err: errUnclaimed}
		}
		release()
		_ = other.SetReadDeadline(time.Time{})
	})

	var failed error
	for range k.calls {
		a := <-answers
		if a.err == nil || a.call.ch == nil {
			return a
		}
		if failed = cmp.Or(failed, a.err); errors.Is(a.err, os.ErrDeadlineExceeded) {
			failed = a.err
		}
	}
	return answer{err: failed}
}
