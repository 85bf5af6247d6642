package negotiate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/setup"
	"github.com/l5net/l5/internal/sock"
	"github.com/l5net/l5/internal/wire"
)

// serve answers a hello with an offer of each transport that both ends allow,
// until the dialer commits to one.
func (h *handshake) serve(ctx context.Context, hello wire.Hello) (verdict, error) {
	if h.discouraged.Load() {
		return verdict{}, errClosed
	}
	source, target := setup.AddrPort(h.tcp.RemoteAddr()), setup.AddrPort(h.tcp.LocalAddr())
	if hello.Source != source || hello.Target != target {
		return h.decline(link.ErrRelayed.With(fmt.Sprintf(
			"the dialer sees %v to %v, and the listener %v to %v", hello.Source, hello.Target, source, target)))
	}
	failed := h.plan.obstacle // why the best transport was not taken
	open := slices.Clone(h.plan.faster)
	for _, id := range hello.Transports {
		t := link.Transport(id)
		i := slices.Index(open, t)
		if i < 0 {
			continue
		}
		open = slices.Delete(open, i, i+1)
		v, err := h.offer(ctx, t, hello.Proof)
		if err != nil || v.committed != nil {
			return v, err
		}
		failed = cmp.Or(failed, v.reason)
	}
	return h.decline(cmp.Or(failed, link.ErrNoCommonTransport.With(fmt.Sprintf("the listener allows %v, of which shm needs one host", h.plan.faster))))
}

// offer returns the commit to t, or the reason for which either end cannot.
func (h *handshake) offer(ctx context.Context, t link.Transport, proof wire.Secret) (v verdict, err error) {
	terms, pending, err := drivers[t].Offer(h.session())
	if errors.Is(err, link.ErrElsewhere) {
		return verdict{}, nil
	}
	if err != nil {
		return verdict{reason: link.ErrSystem.AsReason(err)}, nil
	}
	defer func() {
		if v.committed == nil {
			pending.Abort()
		}
	}()
	offer := wire.Offer{Proof: proof, Transport: byte(t), Params: terms.Params}
	err = h.ch.side.Send(offer.Frame().Append(nil), terms.FD)
	sock.CloseFD(terms.FD)
	if err != nil { // nothing was sent, and a dialer that is gone shows in the decline
		return verdict{reason: link.ErrSystem.Because(err)}, nil
	}
	f, err := h.ch.receive(ctx, h.deadline)
	if syncer, ok := pending.(link.Syncer); ok && err == nil && f.Kind != wire.KindRefuse {
		f, err = h.sync(ctx, syncer, f)
	}
	if err != nil {
		return verdict{}, err
	}
	if f.Kind == wire.KindCommit {
		return verdict{transport: t, committed: pending}, nil
	}
	v.reason, err = peerReason(f, wire.KindRefuse)
	return v, err
}

// sync answers f, in which the dialer says that it has connected, and returns
// its next message. If it has not, it finds that out by itself, and refuses.
func (h *handshake) sync(ctx context.Context, syncer link.Syncer, f wire.Frame) (wire.Frame, error) {
	if f.Kind != wire.KindSync {
		return f, fmt.Errorf("a message of kind %d came where a sync is due", f.Kind)
	}
	bounded, cancel := context.WithTimeout(ctx, remoteTimeout)
	defer cancel()
	var failed error
	h.ch.stall(func() { failed = syncer.Sync(bounded) })
	if err := h.ch.send(wire.Bare(wire.KindSync)); err != nil {
		return f, err
	}
	f, err := h.ch.receive(ctx, h.deadline)
	if err == nil && f.Kind == wire.KindCommit {
		err = failed
	}
	return f, err
}

func (h *handshake) decline(reason error) (verdict, error) {
	return verdict{reason: reason}, h.ch.excuse(wire.KindDecline, reason)
}
