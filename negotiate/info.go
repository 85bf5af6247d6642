package negotiate

import (
	"errors"
	"fmt"

	"github.com/l5net/l5/internal/handshake"
	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/reason"
)

// Info says what carries a connection, and why. Package l5net documents it in full.
type Info struct {
	Transport link.Transport // what carries the bytes
	Reason    error          // why nothing faster does; nil on shared memory and RDMA
	Device    string         // where an RDMA connection leaves this host, as "mlx5_0"
	Port      int            // that device's port

	details *details // nil for a connection that is not ours
}

// details are what Why works from. They must not lead to the application's own
// values, which may hold the connection.
type details struct {
	*choices
	skipped      [link.Transports]error
	otherAddress bool // the peer's address is not this end's
}

// Why returns the reason why t does not carry the connection, or nil if it does.
func (i Info) Why(t link.Transport) error {
	d := i.details
	switch {
	case t == i.Transport:
		return nil
	case t >= link.Transports:
		return reason.ErrUnsupported.With(fmt.Sprintf("this release has no %v", t))
	case d == nil || d.obstacle != nil:
		return i.Reason
	case d.skipped[t] != nil:
		return d.skipped[t]
	case t == link.TCP && d.strict, t != link.TCP && d.faster[t].Transport != t:
		return handshake.NotAllowed(t)
	case i.Transport != link.TCP:
		return reason.ErrNotNeeded
	case errors.Is(i.Reason, reason.ErrRelayed): // it may match ErrPlainPeer too
	case d.faster[t].Local && d.otherAddress && (errors.Is(i.Reason, reason.ErrPlainPeer) || errors.Is(i.Reason, reason.ErrNoPath)):
		return handshake.ErrNoSharedDir
	}
	return i.Reason
}

// String returns the transport, with its device or its reason.
func (i Info) String() string {
	switch {
	case i.Reason != nil:
		return fmt.Sprintf("%v (%v)", i.Transport, i.Reason)
	case i.Device != "":
		return fmt.Sprintf("%v (%s port %d)", i.Transport, i.Device, i.Port)
	}
	return i.Transport.String()
}
