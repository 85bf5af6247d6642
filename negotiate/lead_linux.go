package negotiate

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/l5net/l5/internal/handshake"
	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/setup"
	"github.com/l5net/l5/internal/sys/sock"
	"github.com/l5net/l5/internal/wire"
)

// lead is the dialer's whole part.
func (h *exchange) lead(ctx context.Context, hello wire.Hello) setup.Outcome {
	h.deadline = within(ctx, dialerTimeout)
	release := h.ch.obey(ctx)
	v, err := h.dial(ctx, hello)
	release()
	return h.end(v, err)
}

// join runs a driver's Join, and leaves time to refuse the offer afterwards.
// After a sync that failed, the exchange cannot go on.
func (h *exchange) join(ctx context.Context, t link.Transport, params []byte) (p handshake.Pending, refusal, err error) {
	s := h.session()
	sync := func(params []byte) error {
		if err := h.ch.send(wire.Frame{Version: wire.Version, Kind: wire.KindSync, Body: params}); err != nil {
			return err
		}
		f, err := h.ch.receive(ctx, h.deadline)
		if err == nil && f.Kind != wire.KindSync {
			err = reason.ErrHandshake.With(fmt.Sprintf("a sync got an answer of kind %d", f.Kind))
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
	p, refusal = h.plan.driver(t).Join(bounded, s, handshake.Terms{Params: params, FD: fd})
	return p, refusal, err
}

// dial says hello, and answers offers until one is taken or none is left.
func (h *exchange) dial(ctx context.Context, hello wire.Hello) (verdict, error) {
	hello.Source, hello.Target = wire.AddrPort(h.tcp.LocalAddr()), wire.AddrPort(h.tcp.RemoteAddr())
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
		if f.Kind == wire.KindDirSocket && hello.HasDir {
			hello.HasDir = false
			why, err := h.attend(ctx, f)
			if err != nil {
				return verdict{}, err
			} else if why == nil {
				defer h.ch.obey(ctx)()
			}
			for _, t := range h.plan.faster {
				if t == link.SHM || t == link.Unix {
					h.passed[t] = why
				}
			}
			refused = cmp.Or(refused, why)
			continue
		}
		h.notePassed(f)
		if f.Kind == wire.KindDecline {
			why, err := peerReason(f, wire.KindDecline)
			return verdict{reason: cmp.Or(refused, why)}, err
		}
		offer, err := wire.ParseOffer(f)
		if err != nil {
			return verdict{}, err
		}
		if offer.Proof != hello.Proof {
			return verdict{}, reason.ErrUntrusted.With("the offer does not come from the reader of the hello")
		}
		t := link.Transport(offer.Transport)
		if !slices.Contains(h.plan.faster, t) || offers[t] == maxOffers || offers[t] > 0 && (t == link.SHM || t == link.Unix) {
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
		h.passed[t] = cmp.Or(h.passed[t], reason.ErrSystem.IfUnexplained(refusal))
		refused = cmp.Or(refused, h.passed[t])
		if err := h.ch.excuse(wire.KindRefuse, refusal); err != nil {
			return verdict{}, err
		}
	}
}

// notePassed takes in the listener's reasons, where this end has none of its own.
func (h *exchange) notePassed(f wire.Frame) {
	for _, t := range h.plan.faster {
		if why, ok := wire.ParseSkipped(f, byte(t)); ok && h.passed[t] == nil {
			h.passed[t] = reason.Kind(why.Kind).AtPeer(why.Detail)
		}
	}
}

func (h *exchange) commit(p handshake.Pending) error {
	err := os.ErrDeadlineExceeded // too late: the listener may be giving up
	if time.Until(h.deadline) > -commitGrace {
		err = h.ch.send(wire.Bare(wire.KindCommit))
	}
	if err != nil {
		p.Abort()
	}
	return err
}
