package negotiate

import (
	"cmp"
	"net"
	"slices"

	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/setup"
	"github.com/l5net/l5/internal/sys/netlink"
	"github.com/l5net/l5/internal/sys/sock"
	"github.com/l5net/l5/internal/wire"
)

// A knock names its connection by the two addresses. Earlier connections with
// the same addresses can still wait in the kernel's queue, and are dead, since
// only one lives at a time. If one of those took the knock, the dialer's hello
// would go to a connection that passed for plain. So:
//
//   - A connection that is known to be dead takes no knock whose dialer still waits.
//   - One that dies only after its claim cannot be known. So for as long as a
//     claim's hello has not been read, the next connection with its addresses is guarded.

var errReused = reason.ErrHandshake.With("an earlier connection with the same addresses was claimed")

func (d *door) Match(tcp net.Conn) (setup.Visit, error) {
	want := wire.Knock{Source: wire.AddrPort(tcp.RemoteAddr()), Target: wire.AddrPort(tcp.LocalAddr())}
	d.mu.Lock()
	defer d.unlock()
	err := d.admit()
	// The newest comes first: an older knock for this port has lost its socket.
	for i, c := range slices.Backward(d.knocks) {
		if c.knock == want && !c.unread() && (!isDead(tcp, want) || c.ch.side.HungUp()) {
			d.knocks = slices.Delete(d.knocks, i, i+1)
			d.expectHello(want)
			return d.newVisit(c, tcp, want), nil
		}
	}
	switch {
	case d.plan.declares(want.Source.Addr()) && !isLayer(tcp):
		return d.newVisit(nil, tcp, want), nil
	case d.hellosDue[want] > 0 && !isLayer(tcp):
		if !isDead(tcp, want) {
			delete(d.hellosDue, want)
		}
		return &plainVisit{conn: guard(tcp, start{}), reason: errReused}, nil
	}
	reason := d.whyPlain(want, err)
	if v := d.deferPlain(tcp, reason); v != nil {
		return v, nil
	}
	return nil, reason
}

// isDead reports whether tcp has ended, as far as that can be seen. One with a
// hello in it has to take its knock all the same, which resets it.
func isDead(tcp net.Conn, k wire.Knock) bool {
	if bare, ok := tcp.(*net.TCPConn); ok {
		return sock.Ended(bare) && sock.Waiting(bare, len(wire.Magic)) != wire.Magic
	}
	return netlink.AwaitsAccept(k.Target, k.Source) // a wrapper hides the socket
}

// whyPlain returns the reason for a connection with no knock. err is admit's.
func (d *door) whyPlain(k wire.Knock, err error) error {
	switch source := k.Source.Addr(); {
	case d.noName != nil:
		return d.noName
	case d.slot == maxSiblings:
		return errNameTaken
	case err != nil:
		return reason.ErrSystem.Because(err)
	case !source.IsLoopback() && source != k.Target.Addr():
		err = d.noRemote
		d.missedRemote()
	}
	return cmp.Or(d.sentAway.take(k), err, errNoKnock)
}

// expectHello needs d.mu.
func (d *door) expectHello(k wire.Knock) {
	if len(d.hellosDue) >= maxHellosDue {
		clear(d.hellosDue)
	}
	d.hellosDue[k]++
}

// forgetHello undoes expectHello, for a hello that was read or will never be sent.
func (d *door) forgetHello(k wire.Knock) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.hellosDue[k]--; d.hellosDue[k] <= 0 {
		delete(d.hellosDue, k)
	}
}
