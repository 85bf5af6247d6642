package negotiate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync/atomic"
	"time"

	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/setup"
	"github.com/l5net/l5/internal/sock"
	"github.com/l5net/l5/internal/wire"
)

var errWithdrawn = link.ErrNoAnswer.With("the dialer withdrew its knock")

// visit is a knock that has met its connection. It implements setup.Visit.
type visit struct {
	handshake
	door    string
	knock   wire.Knock
	changed func()

	ctx    context.Context
	cancel context.CancelFunc

	awaitsHello atomic.Bool
}

func (v *visit) Stalled() bool { return v.awaitsHello.Load() || v.ch.stalled() }

func (v *visit) Cancel() {
	v.cancel()
	past := time.Unix(1, 0)
	_ = v.ch.side.SetReadDeadline(past)
	_ = v.tcp.SetReadDeadline(past)
}

func (v *visit) Upgrade() setup.Outcome {
	defer budget.Descriptors.Add(-1) // the knock's; a link has counted its own
	defer v.cancel()
	v.deadline = time.Now().Add(listenerTimeout)
	v.ch.onStall = v.changed

	if err := v.admissible(); err != nil {
		_ = v.ch.excuse(wire.KindDecline, err)
		return v.end(verdict{reason: err}, nil)
	}
	token := newSecret()
	if proceed, err := v.claim(token); !proceed {
		return v.end(verdict{reason: errWithdrawn}, err)
	}
	hello, err := v.readHello()
	switch {
	case errors.Is(err, errNotHello):
		// Someone knocked in a plain client's name. That client is unharmed.
		return v.end(verdict{reason: link.ErrUntrusted.Because(err)}, nil)
	case err != nil:
		return v.end(verdict{}, err)
	case hello.Token != token || hello.Door != v.door:
		return v.end(verdict{}, link.ErrUntrusted.With("the hello does not belong to the knock"))
	}
	// The dialer's clock started at its "go", however late that was. Starting
	// this one again keeps the listener from giving up first.
	v.deadline = time.Now().Add(listenerTimeout)
	return v.end(v.serve(v.ctx, hello))
}

func (v *visit) admissible() error {
	// An upgrade replaces the connection, and with it whatever a wrapper does
	// to the bytes. A wrapper that says it is a layer, as TLS does, must stay.
	if _, ok := v.tcp.(interface{ NetConn() net.Conn }); ok {
		return link.ErrUnsupported.With("the wrapped listener adds a layer such as TLS; put that layer outside l5net")
	}
	return checkOwner(v.ch.side, v.knock.Source, v.knock.Target)
}

// claim reports whether the dialer goes on to say hello. If it does not, and
// there is no error, the TCP connection is untouched.
func (v *visit) claim(token wire.Secret) (proceed bool, err error) {
	if v.ch.send(wire.Claim{Token: token}.Frame()) != nil {
		return false, nil
	}
	f, err := v.ch.receive(v.ctx, v.deadline)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		// From here a "go" fails at its sender, which then stays on TCP. One
		// that slipped in before has a hello behind it.
		v.ch.side.StopReceiving()
		if _, arrived, _ := v.ch.poll(); arrived {
			return false, err
		}
		return false, nil
	}
	switch {
	case errors.Is(err, io.EOF):
		return false, nil
	case err == nil && f.Kind != wire.KindGo:
		err = fmt.Errorf("the claim got an answer of kind %d", f.Kind)
	}
	return err == nil, err
}

var errNotHello = errors.New("the connection does not start with a hello")

func (v *visit) readHello() (wire.Hello, error) {
	v.awaitsHello.Store(true)
	defer v.awaitsHello.Store(false)
	v.changed()

	_ = v.tcp.SetReadDeadline(v.deadline)
	defer v.tcp.SetReadDeadline(time.Time{}) //nolint:errcheck // it fails only once closed
	if err := v.ctx.Err(); err != nil {
		return wire.Hello{}, err
	}
	if tcp, ok := v.tcp.(*net.TCPConn); ok {
		if err := peekMagic(tcp); err != nil {
			return wire.Hello{}, err
		}
	}
	var buf []byte
	for {
		f, missing, err := wire.Parse(buf)
		if err != nil {
			return wire.Hello{}, err
		}
		if missing == 0 {
			return wire.ParseHello(f)
		}
		buf = append(buf, make([]byte, missing)...)
		if _, err := io.ReadFull(v.tcp, buf[len(buf)-missing:]); err != nil {
			return wire.Hello{}, err
		}
	}
}

// peekMagic waits until tcp is seen to start as a message does, or not to.
func peekMagic(tcp *net.TCPConn) error {
	matches := false
	err := sock.Peek(tcp, make([]byte, len(wire.Magic)), func(b []byte) bool {
		matches = string(b) == wire.Magic[:len(b)]
		return !matches || len(b) == len(wire.Magic)
	})
	if err == nil && !matches {
		return errNotHello
	}
	return err
}
