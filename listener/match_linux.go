package listener

import (
	"net"
	"syscall"
	"time"

	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/discover"
	"github.com/l5net/l5/internal/handshake"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/sys/sock"
	"github.com/l5net/l5/internal/wire"
)

const (
	maxHellosDue = 4096 // addresses at which a hello is expected
	maxDeferred  = 256  // silent plain connections that are withheld
)

var (
	errReused   = reason.ErrHandshake.With("an earlier connection with the same addresses was claimed")
	errBypassed = reason.ErrUnsupported.With("the listener's application uses its connections' descriptors for data, as an event loop does")
)

// match starts c's set-up if it needs one, and otherwise returns it as plain.
//
// A knock names its connection by the two addresses. Earlier connections with the
// same addresses can still wait in the kernel's queue, and are dead, since only one
// lives at a time. If one of those took the knock, the dialer's hello would go to a
// connection that passed for plain. The door passes over those that are known to be
// dead, but one that dies only after its claim cannot be known. So while a claim's
// hello is due, the next connection with its addresses is guarded.
func (l *listener) match(c net.Conn, addresses wire.Knock) (plain handshake.Result, inSetUp bool) {
	k, mayBeOurs := l.door.Take(c, addresses), !handshake.IsLayer(c)
	switch {
	case k.Conn != nil, mayBeOurs && l.plan.Discovery().Declares(addresses.Source.Addr()):
		l.startHandshake(c, k)
		return plain, true
	case mayBeOurs && l.hellosDue[addresses] > 0:
		if !handshake.IsDead(c, addresses) {
			delete(l.hellosDue, addresses)
		}
		return handshake.Result{Conn: handshake.Guard(c), Reason: errReused}, false
	}
	plain = handshake.Result{Conn: c, Reason: l.door.WhyNoKnock(addresses)}
	return plain, l.withhold(plain)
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
	refusal := l.server.Refusal // a connection must not keep l, and the application's values, alive
	l.startSetUp(h.Stalled, func() (r handshake.Result) {
		r, helloDue = h.Run(l.ctx)
		// An application that bypasses one connection will bypass the next.
		r.OnBypass = func() { refusal.Store(&errBypassed) }
		return r
	}, func() {
		if k.Conn != nil && !helloDue {
			if l.hellosDue[k.Message]--; l.hellosDue[k.Message] <= 0 {
				delete(l.hellosDue, k.Message)
			}
		}
	})
}

// takeOverDeferral takes TCP_DEFER_ACCEPT off the socket, and keeps its value. With
// it the kernel withholds a connection until its first byte, and a dialer sends
// none until it is claimed. So the listener withholds plain connections itself.
func (l *listener) takeOverDeferral(door discover.Door, socket syscall.Conn) {
	if door.TakesKnocks() {
		l.deferral.Store(int64(sock.TakeDeferAccept(socket)))
	}
}

// withhold starts the wait for a plain connection's first byte, unless it is due
// now. So is one that cannot be looked at, or that there is no room for.
func (l *listener) withhold(plain handshake.Result) bool {
	wait := time.Duration(l.deferral.Load())
	tcp, bare := plain.Conn.(*net.TCPConn)
	if wait == 0 || !bare || l.deferred >= maxDeferred || sock.Readable(tcp) || budget.Descriptors.Take(1) != nil {
		return false
	}
	l.deferred++
	silent, why := true, plain.Reason
	l.startSetUp(func() bool { return silent }, func() handshake.Result {
		// A listener that drains returns the connection at once.
		_ = handshake.AwaitReadable(l.server.Closing, handshake.Inband(tcp), time.Now().Add(wait))
		return handshake.Result{Conn: tcp, Reason: why}
	}, func() {
		silent = false
		l.deferred--
		budget.Descriptors.Add(-1)
	})
	return true
}
