package negotiate

import (
	"net"
	"sync/atomic"
	"time"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/setup"
	"github.com/l5net/l5/internal/stream"
)

// A handshake is the exchange from the hello on, at either end. It ends with a
// commit, with a decline, or with a reset: no other way leaves the two ends
// sure to agree.
type handshake struct {
	plan     *plan
	tcp      net.Conn
	network  string
	deadline time.Time

	discouraged atomic.Bool // the listener has closed

	knocked *channel // nil between declared peers
	inband  *channel // the TCP connection, which carries the hello
	ch      *channel // one of those two, for all that follows the hello
}

// newHandshake prefers a Unix socket for the exchange, since it passes
// descriptors. A path between hosts may turn out to be broken, so there TCP
// carries it.
func (p *plan) newHandshake(knocked *channel, tcp net.Conn, network string) *handshake {
	h := &handshake{plan: p, tcp: tcp, network: network, knocked: knocked, inband: newChannel(inband(tcp))}
	h.ch = h.inband
	if knocked != nil {
		if _, local := knocked.side.(link.Socket); local {
			h.ch = knocked
		}
	}
	return h
}

// A verdict is how a handshake ended when both ends know it.
type verdict struct {
	transport link.Transport
	committed link.Pending // nil after a decline
	reason    error        // of the decline
}

func (h *handshake) end(v verdict, err error) setup.Outcome {
	h.inband.close()
	if err == nil && v.committed != nil {
		if h.knocked != nil {
			h.knocked.handOver()
		}
		c := stream.New(v.committed.Commit(), v.transport, h.tcp, h.network)
		stream.SetSpin(c, h.plan.spin)
		return setup.Outcome{Conn: c}
	}
	o := setup.Outcome{Conn: h.tcp, Reason: v.reason}
	if err != nil {
		stream.Reset(h.tcp)
		o.Reason, o.Broken = failure(err), true
	}
	if h.knocked != nil {
		h.knocked.close()
	}
	return o
}

func (h *handshake) session() link.Session {
	s := link.Session{TCP: h.tcp, Local: setup.AddrPort(h.tcp.LocalAddr()), Remote: setup.AddrPort(h.tcp.RemoteAddr())}
	if h.knocked != nil {
		s.Side = h.knocked.side
	}
	return s
}
