package negotiate

import (
	"maps"
	"net"
	"reflect"
	"sync"
	"weak"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/nethook"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/stream"
)

var errNotTCP = reason.ErrUnsupported.With("only TCP connections are upgraded, and this is package net's own of another network")

// Inspect is l5net.Inspect.
func Inspect(c net.Conn) Info {
	const maxWrappers = 32 // a wrapper may return itself
	for range maxWrappers {
		if info := recall(nethook.Carrier(c)); info.details != nil {
			return info
		}
		switch c.(type) {
		case *net.UnixConn:
			return Info{Transport: link.Unix, Reason: errNotTCP}
		case *net.UDPConn, *net.IPConn:
			return Info{Transport: link.None, Reason: errNotTCP}
		}
		wrapper, ok := c.(interface{ NetConn() net.Conn })
		if !ok {
			break
		}
		c = wrapper.NetConn()
	}
	return Info{Reason: reason.ErrUnknownConn}
}

// A plain connection is the caller's real *net.TCPConn, with no room for an
// Info. So those live here, until some time after their connections do.
var infos = struct {
	sync.Mutex
	of      map[weak.Pointer[byte]]Info
	sweepAt int
}{of: map[weak.Pointer[byte]]Info{}}

// identity returns the address of the object behind c, or nil if there is none.
// That serves a wrapped listener's own connection types too.
func identity(c net.Conn) *byte {
	v := reflect.ValueOf(c)
	if v.Kind() != reflect.Pointer || v.Type().Elem().Size() == 0 {
		return nil
	}
	return (*byte)(v.UnsafePointer())
}

func remember(c net.Conn, info Info) {
	if upgraded, ok := c.(*stream.Conn); ok {
		stream.SetLabel(upgraded, info)
		return
	}
	id := identity(c)
	if id == nil {
		return
	}
	key := weak.Make(id)
	infos.Lock()
	defer infos.Unlock()
	// Sweeping as the table doubles costs a dial less than a cleanup would.
	if len(infos.of) >= infos.sweepAt {
		maps.DeleteFunc(infos.of, func(key weak.Pointer[byte], _ Info) bool { return key.Value() == nil })
		infos.sweepAt = 2*len(infos.of) + 64
	}
	infos.of[key] = info
}

func recall(c net.Conn) Info {
	if upgraded, ok := c.(*stream.Conn); ok && upgraded != nil {
		info, _ := stream.LabelOf(upgraded).(Info)
		return info
	}
	id := identity(c)
	if id == nil {
		return Info{}
	}
	key := weak.Make(id)
	infos.Lock()
	defer infos.Unlock()
	return infos.of[key]
}
