package negotiate

import (
	"context"
	"fmt"
	"net"
	"os"
	"slices"
	"time"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/setup"
	"github.com/l5net/l5/internal/sock"
	"github.com/l5net/l5/internal/stream"
	"github.com/l5net/l5/internal/wire"
)

// A handshake is the exchange from the hello on, at either end. It ends with a
// commit, with a decline, or with a reset: no other way leaves the two ends
// sure to agree.
type handshake struct {
	plan     *plan
	ch       *channel
	tcp      net.Conn
	network  string
	deadline time.Time
}

// A verdict is how a handshake ended when both ends know it.
type verdict struct {
	transport link.Transport
	committed link.Pending // nil after a decline
	reason    error        // of the decline
}

func (h *handshake) end(v verdict, err error) setup.Outcome {
	if err != nil {
		stream.Reset(h.tcp)
		h.ch.close()
		return setup.Outcome{Conn: h.tcp, Reason: failure(err), Broken: true}
	}
	if v.committed == nil {
		h.ch.close()
		return setup.Outcome{Conn: h.tcp, Reason: v.reason}
	}
	h.ch.handOver()
	return setup.Outcome{Conn: stream.New(v.committed.Commit(), v.transport, h.tcp, h.network)}
}

func (h *handshake) session() link.Session { return link.Session{Side: h.ch.side} }

// dial says hello, and answers offers until one is taken or none is left.
func (h *handshake) dial(ctx context.Context, hello wire.Hello) (verdict, error) {
	hello.Source, hello.Target = setup.AddrPort(h.tcp.LocalAddr()), setup.AddrPort(h.tcp.RemoteAddr())
	hello.Proof = newSecret()
	for _, t := range h.plan.faster {
		hello.Transports = append(hello.Transports, byte(t))
	}
	// The socket's buffer is empty, so this does not wait.
	if _, err := h.tcp.Write(hello.Frame().Append(nil)); err != nil {
		return verdict{}, err
	}

	open := slices.Clone(h.plan.faster)
	var refused error // why this end turned down the best offer
	for {
		f, err := h.ch.receive(ctx, h.deadline)
		if err != nil {
			return verdict{}, err
		}
		if f.Kind == wire.KindDecline {
			reason, err := peerReason(f, wire.KindDecline)
			return verdict{reason: first(refused, reason)}, err
		}
		offer, err := wire.ParseOffer(f)
		if err != nil {
			return verdict{}, err
		}
		if offer.Proof != hello.Proof {
			return verdict{}, link.ErrUntrusted.With("the offer does not come from the reader of the hello")
		}
		t := link.Transport(offer.Transport)
		i := slices.Index(open, t)
		if i < 0 {
			return verdict{}, fmt.Errorf("%v was offered unasked", t)
		}
		open = slices.Delete(open, i, i+1)

		fd := h.ch.takePassed()
		pending, err := drivers[t].Join(ctx, h.session(), link.Terms{Params: offer.Params, FD: fd})
		sock.CloseFD(fd)
		if err == nil {
			return verdict{transport: t, committed: pending}, h.commit(pending)
		}
		refused = first(refused, link.ErrSystem.AsReason(err))
		if err := h.ch.excuse(wire.KindRefuse, err); err != nil {
			return verdict{}, err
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

// serve answers a hello with an offer of each transport that both ends allow,
// until the dialer commits to one.
func (h *handshake) serve(ctx context.Context, hello wire.Hello) (verdict, error) {
	source, target := setup.AddrPort(h.tcp.RemoteAddr()), setup.AddrPort(h.tcp.LocalAddr())
	if hello.Source != source || hello.Target != target {
		return h.decline(link.ErrRelayed.With(fmt.Sprintf(
			"the dialer sees %v to %v, and the listener %v to %v", hello.Source, hello.Target, source, target)))
	}
	var failed error // why the best transport was not taken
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
		failed = first(failed, v.reason)
	}
	return h.decline(first(failed, link.ErrNoCommonTransport.With(fmt.Sprintf("the listener allows %v", h.plan.faster))))
}

// offer returns the commit to t, or the reason for which either end cannot.
func (h *handshake) offer(ctx context.Context, t link.Transport, proof wire.Secret) (v verdict, err error) {
	terms, pending, err := drivers[t].Offer(h.session())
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
	if err != nil {
		return verdict{}, err
	}
	if f.Kind == wire.KindCommit {
		return verdict{transport: t, committed: pending}, nil
	}
	v.reason, err = peerReason(f, wire.KindRefuse)
	return v, err
}

func (h *handshake) decline(reason error) (verdict, error) {
	return verdict{reason: reason}, h.ch.excuse(wire.KindDecline, reason)
}

func first(a, b error) error {
	if a != nil {
		return a
	}
	return b
}
