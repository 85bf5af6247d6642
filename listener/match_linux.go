package listener

import (
	"errors"
	"net"

	"github.com/l5net/l5/internal/handshake"
	"github.com/l5net/l5/internal/peering"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/wire"
)

// maxHellosDue bounds the addresses at which a hello is expected.
const maxHellosDue = 4096

var (
	errReused   = reason.ErrHandshake.With("an earlier connection with the same addresses was claimed")
	errBypassed = reason.ErrUnsupported.With("the listener's application uses its connections' descriptors for data, as an event loop does")
)

// match starts c's set-up if it needs one, and otherwise returns its result.
//
// A knock names its connection by the two addresses. Earlier connections with the
// same addresses can still wait in the kernel's queue, and are dead, since only one
// lives at a time. If one of those took the knock, the dialer's hello would go to a
// connection that passed for plain. The door passes over those that are known to be
// dead, but one that dies only after its claim cannot be known. So while a claim's
// hello is due, the next connection with its addresses is guarded.
func (l *listener) match(c net.Conn, addresses wire.Knock) (r handshake.Result, inSetUp bool) {
	var why error
	if l.phase == open {
		var slot *peering.Slot
		if slot, why = l.door.Claim(c, addresses, l.waiting == 0); slot != nil {
			r = handshake.Resumed(l.server.Config, slot, c, l.server.Network)
			r.OnBypass = l.onBypass()
			return r, false
		}
	}
	k, mayBeOurs := l.door.Take(c, addresses), !handshake.IsLayer(c)
	// A dialer that has just been told of the switch sends no hello.
	declared := mayBeOurs && l.plan.Discovery().Declares(addresses.Source.Addr()) && !errors.Is(why, reason.ErrDisabled)
	switch {
	case k.Conn != nil, declared:
		l.startHandshake(c, k)
		return r, true
	case mayBeOurs && l.hellosDue[addresses] > 0:
		if !handshake.IsDead(c, addresses) {
			delete(l.hellosDue, addresses)
		}
		return handshake.Result{Conn: handshake.Guard(c), Reason: errReused}, false
	}
	if why == nil {
		why = l.door.WhyNoKnock(c, addresses)
	}
	r = handshake.Result{Conn: c, Reason: why}
	return r, l.withhold(r)
}

// onBypass returns a Result's OnBypass. An application that bypasses one connection
// will bypass the next.
func (l *listener) onBypass() func() {
	refusal := l.server.Refusal // a connection must not keep l, and the application's values, alive
	return func() { refusal.Store(&errBypassed) }
}

// startHandshake takes over k, which is zero for a declared peer.
func (l *listener) startHandshake(c net.Conn, k handshake.SideChannel) {
	if k.Conn != nil {
		if len(l.hellosDue) >= maxHellosDue {
			clear(l.hellosDue)
		}
		l.hellosDue[k.Message]++
	}
	h, helloDue := handshake.NewServer(l.server, c, k), false
	l.startSetUp(h.Stalled, func() (r handshake.Result) {
		r, helloDue = h.Run(l.ctx)
		r.OnBypass = l.onBypass()
		return r
	}, func() {
		if k.Conn != nil && !helloDue {
			if l.hellosDue[k.Message]--; l.hellosDue[k.Message] <= 0 {
				delete(l.hellosDue, k.Message)
			}
		}
	})
}
