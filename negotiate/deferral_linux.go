package negotiate

import (
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/setup"
	"github.com/l5net/l5/internal/sys/sock"
)

// With TCP_DEFER_ACCEPT the kernel withholds a connection until its first byte,
// and a dialer sends none until it is claimed. So the door takes the option off
// the socket, and withholds silent plain connections itself.

func (d *door) TakeOverDeferral(ln syscall.Conn) {
	if d.noName == nil {
		d.deferral.Store(int64(sock.TakeDeferAccept(ln)))
	}
}

// deferPlain returns the visit that withholds a plain connection, or nil if it
// is due now. So is one that cannot be looked at, or that there is no room for.
func (d *door) deferPlain(c net.Conn, reason error) setup.Visit {
	wait := time.Duration(d.deferral.Load())
	tcp, bare := c.(*net.TCPConn)
	if wait == 0 || !bare || d.deferred.Load() >= maxDeferred || sock.Readable(tcp) || budget.Descriptors.Take(1) != nil {
		return nil
	}
	d.deferred.Add(1)
	_ = tcp.SetReadDeadline(time.Now().Add(wait))
	return &plainVisit{conn: tcp, reason: reason, withheldBy: d}
}

// A plainVisit is a connection that stays on TCP. It implements setup.Visit.
type plainVisit struct {
	conn   net.Conn
	reason error

	mu         sync.Mutex
	withheldBy *door // nil unless it waits for its first byte, or its read deadline
}

func (v *plainVisit) Upgrade() setup.Outcome {
	if v.Stalled() {
		ch := inband(v.conn)
		_ = ch.Await(ch.Readable)
		v.mu.Lock()
		defer v.mu.Unlock()
		ch.Close()
		v.withheldBy.deferred.Add(-1)
		budget.Descriptors.Add(-1)
		v.withheldBy = nil
	}
	return setup.Outcome{Conn: v.conn, Reason: v.reason}
}

func (v *plainVisit) Stalled() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.withheldBy != nil
}

// Discourage ends the wait, so that a listener that drains returns the connection.
func (v *plainVisit) Discourage() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.withheldBy != nil {
		_ = v.conn.SetReadDeadline(time.Unix(1, 0))
	}
}

func (v *plainVisit) Cancel() { v.Discourage() }
