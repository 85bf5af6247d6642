package negotiate

import (
	"cmp"
	"log/slog"
	"net"
	"sync/atomic"
	"time"

	"github.com/l5net/l5/internal/handshake"
	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/setup"
	"github.com/l5net/l5/internal/stream"
	"github.com/l5net/l5/internal/sys/sock"
	"github.com/l5net/l5/internal/wire"
)

// A handshake is the exchange from the hello on, at either end. It ends with a
// commit, with a decline, or with a reset: no other way leaves the two ends
// sure to agree.
type exchange struct {
	plan     *plan
	door     *door // nil at the dialer
	tcp      net.Conn
	network  string
	deadline time.Time

	discouraged atomic.Bool // the listener has closed

	knocked *channel                // nil between declared peers
	inband  *channel                // the TCP connection, which carries the hello
	met     atomic.Pointer[channel] // the Unix socket of declared peers that have met in a directory
	ch      *channel                // one of those, for all that follows the hello

	passed [link.Transports]error // why each transport was passed over
}

// newHandshake prefers a Unix socket for the exchange, since it passes
// descriptors. A path between hosts may turn out to be broken, so there TCP
// carries it.
func (p *plan) newHandshake(knocked *channel, tcp net.Conn, network string) *exchange {
	h := &exchange{plan: p, tcp: tcp, network: network, knocked: knocked, inband: newChannel(inband(tcp))}
	h.ch = h.inband
	if knocked != nil {
		if _, local := knocked.side.(*sock.Unix); local {
			h.ch = knocked
		}
	}
	return h
}

// A verdict is how a handshake ended when both ends know it.
type verdict struct {
	transport link.Transport
	committed handshake.Pending // nil after a decline
	reason    error             // of the decline
}

func (h *exchange) end(v verdict, err error) setup.Outcome {
	h.inband.close()
	side, o := h.side(), setup.Outcome{Conn: h.tcp, Reason: v.reason, Passed: h.passed}
	if err == nil && v.committed != nil {
		if side != nil {
			side.handOver()
		}
		l := v.committed.Commit()
		if located, ok := l.(handshake.Located); ok {
			o.Device, o.Port = located.Location()
		}
		c := stream.New(l, v.transport, h.tcp, h.network)
		stream.SetSpin(c, h.plan.spin)
		stream.OnBypass(c, h.plan.bypassReporter(h.door, h.tcp))
		o.Conn = c
		return o
	}
	if err != nil {
		stream.Reset(h.tcp)
		o.Reason, o.Broken = failure(err), true
	}
	if side != nil {
		side.close()
	}
	return o
}

// bypassReporter returns what an upgraded connection calls if the application
// has used its descriptor for data. One that does so to an accepted connection
// will do it to the next, so d, unless it is nil, keeps those on TCP.
func (p *plan) bypassReporter(d *door, tcp net.Conn) func(cause error) {
	logger := p.logger
	var refusal *atomic.Pointer[error]
	if d != nil {
		refusal = d.refusal
	}
	return func(cause error) {
		text := "l5net: connection reset; dial it with package net"
		if refusal != nil {
			refusal.Store(&errBypassed)
			text = "l5net: connection reset; its listener keeps later ones on TCP"
		}
		// This is an outage, so it is logged with no Logger too.
		cmp.Or(logger, slog.Default()).Warn(text, "local", tcp.LocalAddr().String(), "remote", tcp.RemoteAddr().String(), "reason", cause.Error())
	}
}

// side returns the channel beside the TCP connection, or nil.
func (h *exchange) side() *channel { return cmp.Or(h.knocked, h.met.Load()) }

func (h *exchange) session() handshake.Session {
	s := handshake.Session{TCP: h.tcp, Local: wire.AddrPort(h.tcp.LocalAddr()), Remote: wire.AddrPort(h.tcp.RemoteAddr())}
	if side := h.side(); side != nil {
		s.Side = side.side
	}
	return s
}
