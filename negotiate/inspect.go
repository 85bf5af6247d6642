package negotiate

import (
	"maps"
	"net"
	"reflect"
	"sync"
	"weak"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/stream"
)

// Info says what carries a connection, and why.
type Info struct {
	// Transport is what carries the bytes.
	Transport link.Transport

	// Reason says why nothing faster was used, and is nil on shared memory
	// and RDMA. errors.Is matches it with one of package l5net's Err values.
	Reason error
}

// Inspect is l5net.Inspect.
func Inspect(c net.Conn) Info {
	const maxWrappers = 32 // a wrapper may return itself
	for range maxWrappers {
		if upgraded, ok := c.(*stream.Conn); ok {
			return Info{Transport: stream.TransportOf(upgraded)}
		}
		if reason := recall(c); reason != nil {
			return Info{Reason: reason}
		}
		wrapper, ok := c.(interface{ NetConn() net.Conn })
		if !ok {
			break
		}
		c = wrapper.NetConn()
	}
	return Info{Reason: link.ErrUnknownConn}
}

// A plain connection is the caller's real *net.TCPConn, with no room for a
// reason. So reasons live here, until some time after their connections do.
var reasons = struct {
	sync.Mutex
	of      map[weak.Pointer[byte]]error
	sweepAt int
}{of: map[weak.Pointer[byte]]error{}}

// identity returns the address of the object behind c, or nil if there is none.
// That serves a wrapped listener's own connection types too.
func identity(c net.Conn) *byte {
	v := reflect.ValueOf(c)
	if v.Kind() != reflect.Pointer || v.Type().Elem().Size() == 0 {
		return nil
	}
	return (*byte)(v.UnsafePointer())
}

func remember(c net.Conn, reason error) {
	id := identity(c)
	if id == nil {
		return
	}
	key := weak.Make(id)
	reasons.Lock()
	defer reasons.Unlock()
	// Sweeping as the table doubles costs a dial less than a cleanup would.
	if len(reasons.of) >= reasons.sweepAt {
		maps.DeleteFunc(reasons.of, func(key weak.Pointer[byte], _ error) bool { return key.Value() == nil })
		reasons.sweepAt = 2*len(reasons.of) + 64
	}
	reasons.of[key] = reason
}

func recall(c net.Conn) error {
	id := identity(c)
	if id == nil {
		return nil
	}
	key := weak.Make(id)
	reasons.Lock()
	defer reasons.Unlock()
	return reasons.of[key]
}
