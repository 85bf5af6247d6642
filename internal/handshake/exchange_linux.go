package handshake

import (
	"crypto/rand"
	"fmt"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/peering"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/stream"
	"github.com/l5net/l5/internal/sys/sock"
	"github.com/l5net/l5/internal/wire"
)

// maxOffers bounds the offers of one transport in a handshake.
const maxOffers = 16

// A SideChannel is a connection to a door.
type SideChannel struct {
	Conn    *Conn
	Door    string     // the door's name
	File    *sock.File // the door, if it is in the shared directory
	Mark    uint8      // at such a door, the connection's, once it has come
	Message wire.Knock // at the listener, once it has been read
	Version uint8      // Message's
	Relayed bool       // Conn leads to a sibling, which passed on another host's knock
}

// An exchange is the state that both ends of a handshake have.
type exchange struct {
	config   *Config
	tcp      net.Conn
	network  string
	deadline time.Time

	inband *Conn                // the TCP connection, which carries the hello
	side   atomic.Pointer[Conn] // the knock's channel, a dir socket, or nil

	origin  peering.Origin // of the peering that it may make
	skipped [link.Transports]error
}

// init takes over side, which may be nil.
func (h *exchange) init(c *Config, tcp net.Conn, network string, side *Conn) {
	h.config, h.tcp, h.network, h.inband = c, tcp, network, NewConn(Inband(tcp))
	if h.side.Store(side); side != nil {
		side.Spin = c.Spin >= 0
	}
}

// conn returns what carries the messages after the hello. A Unix socket is best,
// since it passes descriptors. A path between hosts may turn out to be broken,
// so there TCP carries them.
func (h *exchange) conn() *Conn {
	if side := h.side.Load(); side != nil && side.Socket() != nil {
		return side
	}
	return h.inband
}

// driver returns t's driver, or nil if t is not allowed.
func (h *exchange) driver(t link.Transport) Driver {
	if i := slices.IndexFunc(h.config.Drivers, func(d Driver) bool { return d.Traits().Transport == t }); i >= 0 {
		return h.config.Drivers[i]
	}
	return nil
}

func (h *exchange) allowed() (all []link.Transport) {
	for _, d := range h.config.Drivers {
		all = append(all, d.Traits().Transport)
	}
	return all
}

func (h *exchange) session(version uint8) Session {
	s := Session{TCP: h.tcp, Local: wire.AddrPort(h.tcp.LocalAddr()), Remote: wire.AddrPort(h.tcp.RemoteAddr())}
	s.Version, s.Origin = version, h.origin
	s.Origin.Skipped = h.skipped
	if side := h.side.Load(); side != nil {
		s.Side = side.Channel
	}
	return s
}

// An agreement is an ending that both ends know of: a commit, a resume, or TCP
// for a reason.
type agreement struct {
	transport link.Transport
	committed Pending
	resumed   *peering.Slot
	reason    error
}

// end acts on a, or resets the connection if err has broken the handshake off.
func (h *exchange) end(a agreement, err error) Result {
	h.inband.Close(nil)
	side, r := h.side.Load(), Result{Conn: h.tcp, Reason: a.reason, Skipped: h.skipped}
	if err == nil && a.committed != nil {
		if side != nil {
			side.release()
			_ = side.Channel.SetReadDeadline(time.Time{})
		}
		l := a.committed.Commit()
		if located, ok := l.(Located); ok {
			r.Device, r.Port = located.Location()
		}
		r.Conn = h.config.upgraded(l, a.transport, h.tcp, h.network)
		return r
	}
	if err != nil {
		stream.Reset(h.tcp)
		r.Reason, r.Broken = ReasonFor(err), true
	} else if a.resumed != nil {
		r = Resumed(h.config, a.resumed, h.tcp, h.network)
	}
	if side != nil {
		side.Close(nil)
	}
	return r
}

func (c *Config) upgraded(l link.Link, t link.Transport, tcp net.Conn, network string) net.Conn {
	conn := stream.New(l, t, tcp, network)
	stream.SetSpin(conn, c.Spin)
	return conn
}

// Resumed is the result for a connection whose slot the listener has claimed.
func Resumed(c *Config, slot *peering.Slot, tcp net.Conn, network string) Result {
	d := c.Resumer()
	return Result{Conn: c.upgraded(d.Resume(slot), d.Traits().Transport, tcp, network), Skipped: slot.Skipped}
}

// tooOld returns why d cannot serve a peer of that version, or nil.
func tooOld(d Driver, version uint8) error {
	if t := d.Traits(); version < t.Since {
		return reason.ErrVersion.With(fmt.Sprintf("%v needs version %d at both ends, and one has %d", t.Transport, t.Since, version))
	}
	return nil
}

func newSecret() (s wire.Secret) {
	_, _ = rand.Read(s[:]) // it cannot fail
	return s
}
