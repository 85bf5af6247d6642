package discover

import (
	"errors"
	"net/netip"
	"slices"
	"syscall"

	"github.com/l5net/l5/internal/expiring"
	"github.com/l5net/l5/internal/handshake"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/sys/sock"
)

// A dialer cannot know which of an address's listeners the kernel will pick. So
// it knocks at every door, and goes on with the one that claims the connection.

var errFull = reason.ErrLimit.With("the listener's queue of knocks is full")

// siblings are the doors of one address.
type siblings struct {
	name string // of index 0
	top  int    // the highest index that was held
}

// knownSiblings lets a dial find the survivors before they have moved down.
var knownSiblings expiring.Map[netip.AddrPort, siblings]

// dialFirst is sock.Dial, but returns no socket if it comes to a name that is peered.
func dialFirst(names []string, peered func(door string) bool) (socket *sock.Unix, name string, err error) {
	at := slices.IndexFunc(names, peered)
	if at < 0 {
		return sock.Dial(names...)
	}
	if at > 0 {
		if socket, name, err = sock.Dial(names[:at]...); !errors.Is(err, syscall.ECONNREFUSED) {
			return socket, name, err
		}
	}
	return nil, names[at], nil
}

func withDoor(doors []handshake.SideChannel, socket *sock.Unix, name string) []handshake.SideChannel {
	if socket == nil {
		return doors
	}
	return append(doors, handshake.SideChannel{Conn: handshake.NewConn(socket), Door: name})
}

// dialDoors connects to every door that serves target, and is not peered.
func dialDoors(target netip.AddrPort, peered func(door string) bool) (doors []handshake.SideChannel, err error) {
	s, _ := knownSiblings.Get(target)
	socket, name, err := dialFirst(doorNames(target), peered)
	switch {
	case err == nil:
		doors = withDoor(doors, socket, name)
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
	if doors = s.dialRest(doors, peered); doors == nil && s.top == 0 && err != nil {
		knownSiblings.Put(target, siblings{})
		return nil, err
	}
	knownSiblings.Put(target, s)
	if doors == nil {
		return nil, err
	}
	return doors, nil
}

// dialRest adds the doors above index 0, and updates s.top.
func (s *siblings) dialRest(doors []handshake.SideChannel, peered func(door string) bool) []handshake.SideChannel {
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
		socket, name, err := dialFirst(names, peered)
		if err == nil {
			doors = withDoor(doors, socket, name)
		} else if !errors.Is(err, syscall.EAGAIN) {
			return doors
		}
		s.top += 1 + slices.Index(names, name)
	}
}
