package negotiate

import (
	"errors"
	"fmt"
	"slices"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/reason"
)

// Info says what carries a connection, and why.
type Info struct {
	// Transport is what carries the bytes.
	Transport link.Transport

	// Reason says why nothing faster was used, and is nil on shared memory
	// and RDMA. errors.Is matches it with one of package l5net's Err values.
	Reason error

	// Device and Port say where an RDMA connection leaves this host, as in
	// "mlx5_0" and 1.
	Device string
	Port   int

	story *story // nil for a connection that is not ours
}

// A story is what Why works from.
type story struct {
	*choices
	passed [link.Transports]error
	afar   bool // the peer's address is not this end's
}

// Why returns the reason why t does not carry the connection, or nil if it does.
func (i Info) Why(t link.Transport) error {
	s := i.story
	switch {
	case t == i.Transport:
		return nil
	case t >= link.Transports:
		return reason.ErrUnsupported.With(fmt.Sprintf("this release has no %v", t))
	case s == nil || s.obstacle != nil:
		return i.Reason
	case s.passed[t] != nil:
		return s.passed[t]
	case t == link.TCP && s.strict, t != link.TCP && !slices.Contains(s.faster, t):
		return notAllowed(t)
	case i.Transport != link.TCP:
		return reason.ErrNotNeeded
	case (t == link.SHM || t == link.Unix) && s.afar && (errors.Is(i.Reason, reason.ErrPlainPeer) || errors.Is(i.Reason, reason.ErrNoPath)):
		return errAfar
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

var errAfar = reason.ErrNotLocal.With("containers on one host need L5NET_PEERS and a shared L5NET_DIR")

func notAllowed(t link.Transport) error {
	return reason.ErrDisabled.With(fmt.Sprintf("%v is not among the allowed transports", t))
}
