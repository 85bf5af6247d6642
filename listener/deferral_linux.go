package listener

import (
	"net"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/discover"
	"github.com/l5net/l5/internal/handshake"
	"github.com/l5net/l5/internal/sys/sock"
)

// maxWithheld bounds the silent plain connections that are withheld.
const maxWithheld = 256

// A deferral stands in for TCP_DEFER_ACCEPT. With that option the kernel withholds a
// connection until its first byte, and a dialer sends none until it is claimed. So
// the listener withholds plain connections itself.
type deferral struct {
	wait     atomic.Int64 // the option's value, as a time.Duration
	withheld int          // connections, under l.mu
}

// takeOver takes the option off the socket, and keeps its value.
func (d *deferral) takeOver(door discover.Door, socket syscall.Conn) {
	if door.TakesKnocks() {
		d.wait.Store(int64(sock.TakeDeferAccept(socket)))
	}
}

// inherit keeps the value that another listener has taken off the same socket.
func (d *deferral) inherit(from *deferral) { d.wait.CompareAndSwap(0, from.wait.Load()) }

// withhold starts the wait for a plain connection's first byte, unless it is due
// now. So is one that cannot be looked at, or that there is no room for.
func (l *listener) withhold(plain handshake.Result) bool {
	wait := time.Duration(l.deferral.wait.Load())
	tcp, bare := plain.Conn.(*net.TCPConn)
	if wait == 0 || !bare || l.deferral.withheld >= maxWithheld || sock.Readable(tcp) || budget.Descriptors.Left() < 1 {
		return false
	}
	l.deferral.withheld++
	silent, why := true, plain.Reason
	l.startSetUp(func() bool { return silent }, func() handshake.Result {
		// A listener that drains returns the connection at once.
		_ = handshake.AwaitReadable(l.server.Closing, handshake.Inband(tcp), time.Now().Add(wait))
		return handshake.Result{Conn: tcp, Reason: why}
	}, func() {
		silent = false
		l.deferral.withheld--
	})
	return true
}
