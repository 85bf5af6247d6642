package negotiate

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/setup"
	"github.com/l5net/l5/internal/sys/sock"
	"github.com/l5net/l5/internal/wire"
)

// lead is the dialer's whole part.
func (h *handshake) lead(ctx context.Context, hello wire.Hello) setup.Outcome {
	h.deadline = within(ctx, dialerTimeout)
	release := h.ch.obey(ctx)
	v, err := h.dial(ctx, hello)
	release()
	return h.end(v, err)
}

// join runs a driver's Join, and leaves time to refuse the offer afterwards.
// After a sync that failed, the exchange cannot go on.
func (h *handshake) join(ctx context.Context, t link.Transport, params []byte) (p link.Pending, refusal, err error) {
	s := h.session()
	sync := func(params []byte) error {
		if err := h.ch.send(wire.Frame{Version: wire.Version, Kind: wire.KindSync, Body: params}); err != nil {
			return err
		}
		f, err := h.ch.receive(ctx, h.deadline)
		if err == nil && f.Kind != wire.KindSync {
			err = link.ErrHandshake.With(fmt.Sprintf("a sync got an answer of kind %d", f.Kind))
		}
		return err
	}
	s.Sync = func(params []byte) error {
		err = sync(params)
		return err
	}
	bounded, cancel := context.WithTimeout(ctx, time.Until(h.deadline)/3*2)
	defer cancel()
	fd := h.ch.takePassed()
	defer sock.CloseFD(fd)
	p, refusal = h.plan.driver(t).Join(bounded, s, link.Terms{Params: params, FD: fd})
	return p, refusal, err
}

// dial says hello, and answers offers until one is taken or none is left.
func (h *handshake) dial(ctx context.Context, hello wire.Hello) (verdict, error) {
	hello.Source, hello.Target = setup.AddrPort(h.tcp.LocalAddr()), setup.AddrPort(h.tcp.RemoteAddr())
	hello.Proof, hello.HasDir = newSecret(), h.knocked == nil && h.plan.dir != ""
	for _, t := range h.plan.faster {
		hello.Transports = append(hello.Transports, byte(t))
	}
	if err := h.inband.send(hello.Frame()); err != nil {
		return verdict{}, err
	}

	var offers [link.Transports]int
	var refused error // why this end turned down the best offer
	for {
		f, err := h.ch.receive(ctx, h.deadline)
		if err != nil {
			return verdict{}, err
		}
		if f.Kind == wire.KindMeet && hello.HasDir {
			hello.HasDir = false
			reason, err := h.attend(ctx, f)
			if err != nil {
				return verdict{}, err
			} else if reason == nil {
				defer h.ch.obey(ctx)()
			}
			for _, t := range h.plan.faster {
				if link.IsLocal(t) {
					h.passed[t] = reason
				}
			}
			refused = cmp.Or(refused, reason)
			continue
		}
		h.notePassed(f)
		if f.Kind == wire.KindDecline {
			reason, err := peerReason(f, wire.KindDecline)
			return verdict{reason: cmp.Or(refused, reason)}, err
		}
		offer, err := wire.ParseOffer(f)
		if err != nil {
			return verdict{}, err
		}
		if offer.Proof != hello.Proof {
			return verdict{}, link.ErrUntrusted.With("the offer does not come from the reader of the hello")
		}
		t := link.Transport(offer.Transport)
		if !slices.Contains(h.plan.faster, t) || offers[t] == maxOffers || offers[t] > 0 && link.IsLocal(t) {
			return verdict{}, fmt.Errorf("%v was offered unasked", t)
		}
		offers[t]++

		pending, refusal, err := h.join(ctx, t, offer.Params)
		if err != nil {
			return verdict{}, err
		} else if refusal == nil {
			h.passed[t] = nil
			return verdict{transport: t, committed: pending}, h.commit(pending)
		}
		h.passed[t] = cmp.Or(h.passed[t], link.ErrSystem.AsReason(refusal))
		refused = cmp.Or(refused, h.passed[t])
		if err := h.ch.excuse(wire.KindRefuse, refusal); err != nil {
			return verdict{}, err
		}
	}
}

// notePassed takes in the listener's reasons, where this end has none of its own.
func (h *handshake) notePassed(f wire.Frame) {
	for _, t := range h.plan.faster {
		if why, ok := wire.ParsePassed(f, byte(t)); ok && h.passed[t] == nil {
			h.passed[t] = link.Reason(why.Reason).AtPeer(why.Detail)
		}
	}
}

func (h *handshake) commit(p link.Pending) error {
	err := os.ErrDeadlineExceeded // too late: the listener may be giving up
	if time.Until(h.deadline) > -commitGrace {
		err = h.ch.send(wire.Bare(wire.KindCommit))
	}
	if err != nil {
		p.Abort()
	}
	return err
}
