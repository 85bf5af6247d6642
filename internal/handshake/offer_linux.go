package handshake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/wire"
)

// syncTimeout bounds a Syncer, whose dialer has said that it is connected.
const syncTimeout = time.Second

// answer offers each transport that both ends allow, until the dialer commits.
func (h *Server) answer(ctx context.Context, hello wire.Hello) (agreement, error) {
	if h.shared.Closing.Err() != nil {
		return agreement{}, ErrListenerClosed
	}
	if refusal := h.config.Refuses(h.shared.Refusal); refusal != nil {
		return h.decline(refusal)
	}
	source, target := wire.AddrPort(h.tcp.RemoteAddr()), wire.AddrPort(h.tcp.LocalAddr())
	if hello.Source != source || hello.Target != target {
		return h.decline(reason.ErrRelayed.With(fmt.Sprintf(
			"the dialer sees %v to %v, and the listener %v to %v", hello.Source, hello.Target, source, target)))
	}
	if a, err := h.resume(hello); a.resumed != nil || err != nil {
		return a, err
	}
	if h.origin.Set, h.origin.ID = h.shared.Peerings, hello.Proof; h.conn() != h.inband {
		h.origin.Door, h.origin.File, h.origin.Source = h.knock.Door, h.knock.File, source.Addr()
	}
	for _, t := range h.allowed() {
		if !slices.Contains(hello.Transports, byte(t)) {
			kind, detail := reason.Explain(NotAllowed(t))
			h.skipped[t] = kind.AtPeer(detail)
		}
	}
	failed := h.config.Obstacle // why the best transport was not taken
	var noSocket error          // why there is no Unix socket between the ends
	for _, id := range hello.Transports {
		t := link.Transport(id)
		if t == link.TCP || t >= link.Transports || h.skipped[t] != nil {
			continue
		}
		d := h.driver(t)
		if d == nil {
			h.skipped[t] = NotAllowed(t)
			continue
		}
		a := agreement{reason: tooOld(d, h.version)}
		var err error
		if d.Traits().Local && a.reason == nil {
			if noSocket == nil {
				if noSocket, err = h.offerDirSocket(ctx, hello); err != nil {
					return a, err
				}
			}
			a.reason = noSocket
		}
		// A spent budget means TCP, whose buffers are deeper than a stand-in's.
		if why := h.skipped[d.Traits().StandsInFor]; errors.Is(why, reason.ErrLimit) {
			a.reason = why
		}
		if a.reason == nil {
			if a, err = h.offerEach(ctx, d, hello.Proof); err != nil || a.committed != nil {
				return a, err
			}
		}
		if h.skipped[t] = a.reason; !errors.Is(a.reason, reason.ErrNotLocal) {
			failed = cmp.Or(failed, a.reason)
		}
	}
	return h.decline(cmp.Or(failed, noSocket, reason.ErrNoCommonTransport.With(fmt.Sprintf("the listener allows %v", h.allowed()))))
}

// resume claims the connection's slot, if one of the hello's peerings is this listener's.
func (h *Server) resume(hello wire.Hello) (a agreement, err error) {
	for _, found := range h.shared.Peerings.Find(wire.Knock{Source: hello.Source, Target: hello.Target}) {
		if !slices.Contains(hello.Peerings, found.ID) || found.Withdrawn() {
			continue
		}
		if a.resumed, _ = found.Claim(false); a.resumed != nil { // an offer will find the reason again
			if err = h.conn().Send(wire.Bare(wire.KindResume)); err != nil {
				a.resumed.Abort()
			}
			break
		}
	}
	return a, err
}

var turns [link.Transports]atomic.Uint32

// offerEach returns the commit to one of d's offers, or why the first failed.
func (h *Server) offerEach(ctx context.Context, d Driver, proof wire.Secret) (a agreement, err error) {
	t, s := d.Traits().Transport, h.session(h.version)
	s.Turn = turns[t].Add(1)
	for {
		terms, pending, err := d.Offer(s)
		if err != nil {
			a.reason = reason.ErrSystem.IfUnexplained(err)
		} else if a, err = h.offer(ctx, wire.Offer{Proof: proof, Transport: byte(t), Params: terms.Params}, terms.FD, pending); err != nil || a.committed != nil {
			return a, err
		}
		s.Refusals = append(s.Refusals, a.reason)
		if !terms.More || len(s.Refusals) == maxOffers || !errors.Is(a.reason, reason.ErrNoPath) && !errors.Is(a.reason, reason.ErrUnsupported) {
			return agreement{reason: s.Refusals[0]}, nil
		}
	}
}

// offer takes over pending.
func (h *Server) offer(ctx context.Context, offer wire.Offer, fd int, pending Pending) (a agreement, err error) {
	defer func() {
		if a.committed == nil {
			pending.Abort()
		}
	}()
	err = h.conn().Channel.Send(h.withSkipped(offer.Frame()).Append(nil), fd)
	if err != nil { // nothing was sent, and a dialer that is gone shows in the decline
		return agreement{reason: reason.ErrSystem.Because(err)}, nil
	}
	f, err := h.conn().Receive(ctx, h.deadline)
	if syncer, ok := pending.(Syncer); ok && err == nil && f.Kind != wire.KindRefuse {
		f, err = h.sync(ctx, syncer, f)
	}
	if err != nil {
		return agreement{}, err
	}
	if f.Kind == wire.KindCommit {
		return agreement{transport: link.Transport(offer.Transport), committed: pending}, nil
	}
	a.reason, err = PeerReason(f, wire.KindRefuse)
	return a, err
}

// sync answers f, in which the dialer says that it has connected, and returns
// its next message. If it has not, it finds that out by itself, and refuses.
func (h *Server) sync(ctx context.Context, syncer Syncer, f wire.Frame) (wire.Frame, error) {
	if f.Kind != wire.KindSync {
		return f, fmt.Errorf("a message of kind %d came where a sync is due", f.Kind)
	}
	sooner, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	failed := h.conn().stall(func() error { return syncer.Sync(sooner, f.Body) })
	if err := h.conn().Send(wire.Bare(wire.KindSync)); err != nil {
		return f, err
	}
	f, err := h.conn().Receive(ctx, h.deadline)
	if err == nil && f.Kind == wire.KindCommit {
		err = failed
	}
	return f, err
}

func (h *Server) decline(why error) (agreement, error) {
	return agreement{reason: why}, h.conn().Send(h.withSkipped(encodeReason(why).Frame(wire.KindDecline)))
}

// withSkipped adds to f the reasons for the transports skipped so far.
func (h *Server) withSkipped(f wire.Frame) wire.Frame {
	for t, why := range h.skipped {
		if why != nil {
			f = wire.WithSkipped(f, byte(t), encodeReason(why))
		}
	}
	return f
}
