package negotiate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/l5net/l5/internal/handshake"
	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/sys/sock"
	"github.com/l5net/l5/internal/wire"
)

// serve answers a hello with an offer of each transport that both ends allow,
// until the dialer commits to one.
func (h *exchange) serve(ctx context.Context, hello wire.Hello) (verdict, error) {
	if h.discouraged.Load() {
		return verdict{}, errClosed
	}
	if refusal := h.door.refusal.Load(); refusal != nil {
		return h.decline(*refusal)
	}
	source, target := wire.AddrPort(h.tcp.RemoteAddr()), wire.AddrPort(h.tcp.LocalAddr())
	if hello.Source != source || hello.Target != target {
		return h.decline(reason.ErrRelayed.With(fmt.Sprintf(
			"the dialer sees %v to %v, and the listener %v to %v", hello.Source, hello.Target, source, target)))
	}
	for _, t := range h.plan.faster {
		if !slices.Contains(hello.Transports, byte(t)) {
			kind, detail := reason.Explain(notAllowed(t))
			h.passed[t] = kind.AtPeer(detail)
		}
	}
	failed := h.plan.obstacle // why the best transport was not taken
	var apart error           // why there is no Unix socket between the ends
	for _, id := range hello.Transports {
		t := link.Transport(id)
		if t == link.TCP || t >= link.Transports || h.passed[t] != nil {
			continue
		}
		if !slices.Contains(h.plan.faster, t) {
			h.passed[t] = notAllowed(t)
			continue
		}
		var v verdict
		var err error
		if t == link.SHM || t == link.Unix {
			if apart == nil {
				if apart, err = h.convene(ctx, hello); err != nil {
					return v, err
				}
			}
			// A spent budget means TCP, whose buffers are deeper than a Unix socket's.
			if v.reason = apart; errors.Is(h.passed[link.SHM], reason.ErrLimit) {
				v.reason = h.passed[link.SHM]
			}
		}
		if v.reason == nil {
			if v, err = h.offerEach(ctx, t, hello.Proof); err != nil || v.committed != nil {
				return v, err
			}
		}
		if h.passed[t] = v.reason; !errors.Is(v.reason, reason.ErrNotLocal) {
			failed = cmp.Or(failed, v.reason)
		}
	}
	return h.decline(cmp.Or(failed, apart, reason.ErrNoCommonTransport.With(fmt.Sprintf("the listener allows %v", h.plan.faster))))
}

// withPassed adds to f the reasons for the transports passed over so far.
func (h *exchange) withPassed(f wire.Frame) wire.Frame {
	for t, reason := range h.passed {
		if reason != nil {
			f = wire.WithSkipped(f, byte(t), excuseFor(reason))
		}
	}
	return f
}

var turn atomic.Uint32

// offerEach returns the commit to t, or the first reason for which either end cannot.
func (h *exchange) offerEach(ctx context.Context, t link.Transport, proof wire.Secret) (v verdict, err error) {
	s := h.session()
	if t == link.RDMA {
		s.Turn = turn.Add(1)
	}
	for {
		terms, pending, err := h.plan.driver(t).Offer(s)
		if err != nil {
			v.reason = reason.ErrSystem.IfUnexplained(err)
		} else if v, err = h.offer(ctx, wire.Offer{Proof: proof, Transport: byte(t), Params: terms.Params}, terms.FD, pending); err != nil || v.committed != nil {
			return v, err
		}
		s.Refusals = append(s.Refusals, v.reason)
		if !terms.More || len(s.Refusals) == maxOffers || !errors.Is(v.reason, reason.ErrNoPath) && !errors.Is(v.reason, reason.ErrUnsupported) {
			return verdict{reason: s.Refusals[0]}, nil
		}
	}
}

// offer takes over fd and pending.
func (h *exchange) offer(ctx context.Context, offer wire.Offer, fd int, pending handshake.Pending) (v verdict, err error) {
	defer func() {
		if v.committed == nil {
			pending.Abort()
		}
	}()
	err = h.ch.side.Send(h.withPassed(offer.Frame()).Append(nil), fd)
	sock.CloseFD(fd)
	if err != nil { // nothing was sent, and a dialer that is gone shows in the decline
		return verdict{reason: reason.ErrSystem.Because(err)}, nil
	}
	f, err := h.ch.receive(ctx, h.deadline)
	if syncer, ok := pending.(handshake.Syncer); ok && err == nil && f.Kind != wire.KindRefuse {
		f, err = h.sync(ctx, syncer, f)
	}
	if err != nil {
		return verdict{}, err
	}
	if f.Kind == wire.KindCommit {
		return verdict{transport: link.Transport(offer.Transport), committed: pending}, nil
	}
	v.reason, err = peerReason(f, wire.KindRefuse)
	return v, err
}

// sync answers f, in which the dialer says that it has connected, and returns
// its next message. If it has not, it finds that out by itself, and refuses.
func (h *exchange) sync(ctx context.Context, syncer handshake.Syncer, f wire.Frame) (wire.Frame, error) {
	if f.Kind != wire.KindSync {
		return f, fmt.Errorf("a message of kind %d came where a sync is due", f.Kind)
	}
	bounded, cancel := context.WithTimeout(ctx, remoteTimeout)
	defer cancel()
	var failed error
	h.ch.stall(func() { failed = syncer.Sync(bounded, f.Body) })
	if err := h.ch.send(wire.Bare(wire.KindSync)); err != nil {
		return f, err
	}
	f, err := h.ch.receive(ctx, h.deadline)
	if err == nil && f.Kind == wire.KindCommit {
		err = failed
	}
	return f, err
}

func (h *exchange) decline(reason error) (verdict, error) {
	return verdict{reason: reason}, h.ch.send(h.withPassed(excuseFor(reason).Frame(wire.KindDecline)))
}
