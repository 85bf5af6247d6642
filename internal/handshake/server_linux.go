package handshake

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/l5net/l5/internal/peering"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/sys/sock"
	"github.com/l5net/l5/internal/wire"
)

var (
	// ErrListenerClosed is the reason for a dial that comes too late.
	ErrListenerClosed = reason.ErrNoAnswer.With("the listener closed")

	errNoHello = reason.ErrPlainPeer.With("it is a declared peer, but did not say hello")

	// ErrLayer is the reason for a connection for which IsLayer is true.
	ErrLayer = reason.ErrUnsupported.With("the wrapped listener adds a layer such as TLS; put that layer outside l5net")
)

// A Server is the listener's end of one handshake.
type Server struct {
	exchange
	shared   ServerConfig
	knock    SideChannel
	helloDue bool
	version  uint8 // the hello's
}

// NewServer takes over k.Conn. With a declared peer, k is zero.
func NewServer(c ServerConfig, tcp net.Conn, k SideChannel) *Server {
	h, side := &Server{shared: c, knock: k}, k.Conn
	if k.Relayed {
		side = nil
	} else if side != nil {
		side.onStall = c.OnStall
	}
	h.init(c.Config, tcp, c.Network, side)
	h.inband.onStall = c.OnStall
	return h
}

// Run runs the handshake, until ctx ends at the latest. helloDue says that the
// dialer may have sent a hello that has not been read.
func (h *Server) Run(ctx context.Context) (r Result, helloDue bool) {
	h.deadline = time.Now().Add(ServerTimeout)
	switch {
	case h.knock.Conn == nil:
		r = h.end(h.serveDeclared(ctx))
	case h.knock.Relayed:
		r = h.end(h.serveRelayed(ctx))
	default:
		r = h.end(h.serveKnock(ctx))
	}
	return r, h.helloDue
}

// Stalled reports whether Run waits for the dialer, whose Dial has therefore not
// returned. Otherwise Run will stall or return promptly.
func (h *Server) Stalled() bool {
	side := h.side.Load()
	return h.inband.stalled() || side != nil && side.stalled()
}

func (h *Server) serveKnock(ctx context.Context) (agreement, error) {
	if err := h.checkKnock(); err != nil {
		_ = h.knock.Conn.SendReason(wire.KindDecline, err)
		return agreement{reason: err}, nil
	}
	token := newSecret()
	proceed, err := h.claim(ctx, token)
	if h.helloDue = proceed || err != nil; !proceed {
		if err == nil && holdsHello(h.tcp) {
			err = reason.ErrUntrusted.With("the dialer believed another process's claim")
		}
		return agreement{reason: peering.ErrWithdrawn}, err
	}
	hello, err := h.readHello(ctx)
	switch {
	case errors.Is(err, errNotHello):
		// Someone knocked in a plain client's name. That client is unharmed.
		h.helloDue = IsDead(h.tcp, h.knock.Message)
		return agreement{reason: reason.ErrUntrusted.Because(err)}, nil
	case err != nil:
		return agreement{}, err
	case hello.Token != token || hello.Door != h.knock.Door:
		return agreement{}, reason.ErrUntrusted.With("the hello does not belong to the knock")
	}
	return h.answer(ctx, hello)
}

// serveRelayed sends its claim by way of the sibling, which cannot carry more.
// So the dialer then counts as a declared peer.
func (h *Server) serveRelayed(ctx context.Context) (agreement, error) {
	err := h.checkKnock()
	if h.helloDue = err == nil; h.helloDue {
		_ = h.knock.Conn.Send(h.claimWith(newSecret()))
	}
	if h.knock.Conn.Close(err); err != nil {
		return agreement{reason: err}, nil
	}
	return h.serveDeclared(ctx)
}

// serveDeclared looks for a hello for a bounded time, since no knock has said
// that one will come.
func (h *Server) serveDeclared(ctx context.Context) (agreement, error) {
	var first firstBytes
	var isHello bool
	tcp, bare := h.tcp.(*net.TCPConn)
	err := h.awaitTCP(ctx, time.Now().Add(HelloTimeout), func() (err error) {
		if bare {
			err = peekMagic(tcp)
			isHello = err == nil
		} else {
			isHello, err = first.sniff(h.tcp)
		}
		return err
	})
	if !isHello {
		if errors.Is(err, os.ErrDeadlineExceeded) || !bare {
			h.tcp = guard(h.tcp, first)
		}
		return agreement{reason: errNoHello}, nil
	}
	h.inband.partial = first.seen
	hello, err := h.readHello(ctx)
	if err != nil {
		return agreement{}, err
	}
	return h.answer(ctx, hello)
}

func (h *Server) checkKnock() error {
	if IsLayer(h.tcp) {
		return ErrLayer
	}
	if h.knock.File == nil { // otherwise its door has gone by the mark
		if err := CheckOwner(h.knock.Conn, h.knock.Message.Source, h.knock.Message.Target); err != nil {
			return err
		}
	}
	return h.config.Refuses(h.shared.Refusal)
}

func (h *Server) claimWith(token wire.Secret) wire.Frame {
	f := wire.Claim{Token: token, Mark: h.knock.Mark}.Frame()
	f.Version = min(f.Version, h.knock.Version)
	return f
}

// claim reports whether the dialer goes on to say hello. If it does not, and
// there is no error, the TCP connection is untouched.
func (h *Server) claim(ctx context.Context, token wire.Secret) (proceed bool, err error) {
	side := h.knock.Conn
	if side.Send(h.claimWith(token)) != nil {
		return false, nil
	}
	f, err := side.Receive(ctx, h.deadline)
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		// From here a "go" fails at its sender, which then stays on TCP. One
		// that slipped in before has a hello behind it.
		side.Channel.StopReceiving()
		if _, arrived, _ := side.Poll(); !arrived {
			return false, nil
		}
	case errors.Is(err, io.EOF):
		return false, nil
	case err == nil && f.Kind != wire.KindGo:
		err = fmt.Errorf("the claim got an answer of kind %d", f.Kind)
	}
	return err == nil, err
}

func (h *Server) readHello(ctx context.Context) (wire.Hello, error) {
	if tcp, ok := h.tcp.(*net.TCPConn); ok {
		if err := h.awaitTCP(ctx, h.deadline, func() error { return peekMagic(tcp) }); err != nil {
			return wire.Hello{}, err
		}
	}
	f, err := h.inband.Receive(ctx, h.deadline)
	if err != nil {
		return wire.Hello{}, err
	}
	// The dialer's clock started at its hello, however late that was. Starting
	// this one again keeps the listener from giving up first.
	h.helloDue, h.deadline, h.version = false, time.Now().Add(ServerTimeout), f.Version
	return wire.ParseHello(f)
}

// awaitTCP runs a read of the TCP connection that may wait for the dialer.
func (h *Server) awaitTCP(ctx context.Context, deadline time.Time, read func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return h.inband.stall(func() error { return bounded(ctx, h.inband.Channel, deadline, read) })
}

func holdsHello(tcp net.Conn) bool { return sock.Waiting(tcp, len(wire.Magic)) == wire.Magic }
