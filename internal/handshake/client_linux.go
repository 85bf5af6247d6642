package handshake

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/peering"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/sys/sock"
	"github.com/l5net/l5/internal/wire"
)

type clientHandshake struct {
	exchange
	slots []*peering.Slot // announced, and not settled
}

// Client runs the dialer's end on tcp, whose knock has got claim. It takes over
// k.Conn. With a declared peer, k and claim are zero.
//
// A new peering goes where home says. The hello names those of known that have room.
func Client(
	ctx context.Context, c *Config, tcp net.Conn, network string, k SideChannel, claim wire.Claim,
	home peering.Origin, known []*peering.Peering,
) Result {
	var h clientHandshake
	h.init(c, tcp, network, k.Conn)
	h.origin = home
	h.origin.Door, h.origin.File = k.Door, k.File
	if k.Conn != nil {
		if socket := k.Conn.Socket(); socket != nil {
			socket.AllowDescriptors() // only now is the door known to be the peer's
		}
		if err := k.Conn.Send(wire.Bare(wire.KindGo)); err != nil {
			defer k.Conn.Close(nil)
			return GiveUp(tcp, err)
		}
		if err := k.Conn.Flush(ctx, Within(ctx, ClientTimeout)); err != nil {
			return h.end(agreement{}, err) // the listener may be waiting for a hello
		}
	}
	h.deadline = Within(ctx, ClientTimeout)
	a, err := h.run(ctx, wire.Hello{Token: claim.Token, Door: k.Door}, known)
	if stray, _ := Settle(h.slots); stray != nil { // its resume has not come
		stray.Abort()
	}
	return h.end(a, err)
}

// Settle settles one connection's announcements, and returns the slot that was
// claimed. Failing that, why is the first answer, or nil if none came.
func Settle(slots []*peering.Slot) (won *peering.Slot, why error) {
	for _, s := range slots {
		switch claimed, err := s.Settle(); {
		case !claimed:
			why = cmp.Or(why, err)
		case won == nil:
			won = s
		default: // one of the two listeners lies
			s.Abort()
		}
	}
	return won, why
}

// resume takes the slot that the listener has claimed for the hello.
func (h *clientHandshake) resume() (a agreement, err error) {
	a.resumed, _ = Settle(h.slots)
	if h.slots = nil; a.resumed == nil {
		return a, reason.ErrUntrusted.With("the reader of the hello has claimed none of its slots")
	}
	return a, nil
}

// GiveUp is the result of a dial that err has stopped before its hello.
func GiveUp(tcp net.Conn, err error) Result {
	r := Result{Conn: tcp, Reason: ReasonFor(err)}
	// A listener that closes resets what it had queued. Nothing has been sent, so
	// the application need not hear of that.
	if c, ok := tcp.(*net.TCPConn); ok && sock.WasReset(c) {
		_ = c.Close()
		r.Broken = true
	}
	return r
}

// run says hello, and answers offers until it takes one or none is left.
func (h *clientHandshake) run(ctx context.Context, hello wire.Hello, known []*peering.Peering) (agreement, error) {
	hello.Source, hello.Target = wire.AddrPort(h.tcp.LocalAddr()), wire.AddrPort(h.tcp.RemoteAddr())
	hello.Proof, hello.HasDir = newSecret(), h.side.Load() == nil && h.config.Dir != ""
	for _, t := range h.allowed() {
		hello.Transports = append(hello.Transports, byte(t))
	}
	h.origin.ID, h.origin.Source = hello.Proof, hello.Source.Addr()
	for _, p := range known[:min(len(known), wire.MaxPeerings)] {
		if slot, err := p.Announce(wire.Knock{Source: hello.Source, Target: hello.Target}, true); err == nil {
			h.slots, hello.Peerings = append(h.slots, slot), append(hello.Peerings, p.ID)
		}
	}
	if err := h.inband.Send(hello.Frame()); err != nil {
		return agreement{}, err
	}

	var offers [link.Transports]int
	var refused error // why this end turned down the best offer
	for {
		f, err := h.conn().Receive(ctx, h.deadline)
		if err != nil {
			return agreement{}, err
		}
		if f.Kind == wire.KindResume {
			return h.resume()
		}
		if f.Kind == wire.KindDirSocket && hello.HasDir {
			hello.HasDir = false
			why, err := h.joinDirSocket(ctx, f)
			if err != nil {
				return agreement{}, err
			}
			for _, d := range h.config.Drivers {
				if d.Traits().Local {
					h.skipped[d.Traits().Transport] = why
				}
			}
			refused = cmp.Or(refused, why)
			continue
		}
		h.noteSkipped(f)
		if f.Kind == wire.KindDecline {
			why, err := PeerReason(f, wire.KindDecline)
			return agreement{reason: cmp.Or(refused, why)}, err
		}
		offer, err := wire.ParseOffer(f)
		if err != nil {
			return agreement{}, err
		}
		if offer.Proof != hello.Proof {
			return agreement{}, reason.ErrUntrusted.With("the offer does not come from the reader of the hello")
		}
		t := link.Transport(offer.Transport)
		d := h.driver(t)
		if d == nil || offers[t] == maxOffers || offers[t] > 0 && d.Traits().Local {
			return agreement{}, fmt.Errorf("%v was offered unasked", t)
		}
		offers[t]++

		pending, refusal, err := h.join(ctx, d, f.Version, offer.Params)
		if err != nil {
			return agreement{}, err
		} else if refusal == nil {
			h.skipped[t] = nil
			return agreement{transport: t, committed: pending}, h.commit(pending)
		}
		h.skipped[t] = cmp.Or(h.skipped[t], reason.ErrSystem.IfUnexplained(refusal))
		refused = cmp.Or(refused, h.skipped[t])
		if err := h.conn().SendReason(wire.KindRefuse, refusal); err != nil {
			return agreement{}, err
		}
	}
}

// noteSkipped takes in the listener's reasons, where this end has none of its own.
func (h *clientHandshake) noteSkipped(f wire.Frame) {
	for _, t := range h.allowed() {
		if why, ok := wire.ParseSkipped(f, byte(t)); ok && h.skipped[t] == nil {
			h.skipped[t] = reason.Kind(why.Kind).AtPeer(why.Detail)
		}
	}
}

// join runs d.Join, and leaves time to refuse the offer afterwards. err is that
// of a sync, after which the handshake cannot go on.
func (h *clientHandshake) join(ctx context.Context, d Driver, version uint8, params []byte) (p Pending, refusal, err error) {
	fd := h.conn().takeFD()
	defer func() {
		if _, keeps := d.(Resumer); !keeps || refusal != nil {
			sock.CloseFD(fd)
		}
	}()
	if refusal = tooOld(d, version); refusal != nil {
		return nil, refusal, nil
	}
	s := h.session(version)
	s.Sync = func(params []byte) error {
		err = h.sync(ctx, params)
		return err
	}
	// A local Join never waits. A stopped timer would keep the caller's context
	// alive for as long as an earlier one, such as a peering's, is ahead of it.
	sooner := ctx
	if !d.Traits().Local {
		var cancel context.CancelFunc
		sooner, cancel = context.WithTimeout(ctx, time.Until(h.deadline)/3*2)
		defer cancel()
	}
	p, refusal = d.Join(sooner, s, Terms{Params: params, FD: fd})
	return p, refusal, err
}

func (h *clientHandshake) sync(ctx context.Context, params []byte) error {
	if err := h.conn().Send(wire.Frame{Version: wire.Version, Kind: wire.KindSync, Body: params}); err != nil {
		return err
	}
	f, err := h.conn().Receive(ctx, h.deadline)
	if err == nil && f.Kind != wire.KindSync {
		err = reason.ErrHandshake.With(fmt.Sprintf("a sync got an answer of kind %d", f.Kind))
	}
	return err
}

func (h *clientHandshake) commit(p Pending) error {
	err := os.ErrDeadlineExceeded // too late: the listener may be giving up
	if time.Until(h.deadline) > -CommitGrace {
		err = h.conn().Send(wire.Bare(wire.KindCommit))
	}
	if err != nil {
		p.Abort()
	}
	return err
}
