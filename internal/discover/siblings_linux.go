package discover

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

	"github.com/l5net/l5/internal/expiring"
	"github.com/l5net/l5/internal/handshake"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/sys/sock"
)

// A dialer cannot know which of an address's listeners the kernel will pick. So
// it knocks at every door, and goes on with the one that claims the connection.

var (
	errFull      = reason.ErrLimit.With("the listener's queue of knocks is full")
	errUnclaimed = reason.ErrPlainPeer.With("a process that did not get the knock has the connection")
)

// siblings are the doors of one address.
type siblings struct {
	name string // of index 0
	top  int    // the highest index that was held
}

// knownSiblings lets a dial find the survivors before they have moved down.
var knownSiblings expiring.Map[netip.AddrPort, siblings]

// dialDoors connects to every door that serves target.
func dialDoors(target netip.AddrPort) (doors []handshake.SideChannel, err error) {
	s, _ := knownSiblings.Get(target)
	socket, name, err := sock.Dial(doorNames(target)...)
	switch {
	case err == nil:
		doors = append(doors, handshake.SideChannel{Conn: handshake.NewConn(socket), Door: name})
	case errors.Is(err, syscall.EAGAIN):
		err = errFull
	case !errors.Is(err, syscall.ECONNREFUSED):
		return nil, reason.ErrSystem.Because(err)
	case s.name == "":
		return nil, errNoDoor
	default:
		name, err = s.name, errNoDoor
	}
	if s.name != name {
		s = siblings{name: name}
	}
	if doors = s.dialRest(doors); doors == nil {
		knownSiblings.Put(target, siblings{})
		return nil, err
	}
	knownSiblings.Put(target, s)
	return doors, nil
}

// dialRest adds the doors above index 0, and updates s.top.
func (s *siblings) dialRest(doors []handshake.SideChannel) []handshake.SideChannel {
	last := s.top
	s.top = 0
	for {
		var names []string
		for index := s.top + 1; index <= max(last, s.top)+indexGap && index < maxSiblings; index++ {
			names = append(names, siblingName(s.name, index))
		}
		if names == nil {
			return doors
		}
		socket, name, err := sock.Dial(names...)
		if err == nil {
			doors = append(doors, handshake.SideChannel{Conn: handshake.NewConn(socket), Door: name})
		} else if !errors.Is(err, syscall.EAGAIN) {
			return doors
		}
		s.top += 1 + slices.Index(names, name)
	}
}

// firstClaim returns the first good claim among k's doors. Failing that, its
// error is a time-out if any door was silent. It gives up if other, which is
// silent while a claim is due, has something to say.
func (k *knock) firstClaim(ctx context.Context, other handshake.Channel, deadline time.Time) answer {
	ctx, cancel := context.WithCancel(ctx)
	answers := make(chan answer, len(k.doors)+1)
	var readers sync.WaitGroup
	defer readers.Wait()
	defer cancel()
	for _, door := range k.doors {
		readers.Go(func() { answers <- k.readAnswer(ctx, door, deadline) })
	}
	readers.Go(func() {
		if handshake.AwaitReadable(ctx, other, deadline) == nil {
			answers <- answer{err: errUnclaimed}
		}
	})

	var failed error
	for range k.doors {
		a := <-answers
		if a.err == nil || a.door.Conn == nil {
			return a
		}
		if failed = cmp.Or(failed, a.err); errors.Is(a.err, os.ErrDeadlineExceeded) {
			failed = a.err
		}
	}
	return answer{err: failed}
}
