package negotiate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/setup"
	"github.com/l5net/l5/internal/sys/sock"
	"github.com/l5net/l5/internal/wire"
)

var errWithdrawn = reason.ErrNoAnswer.With("the dialer withdrew its knock")

// visit is a connection that came with a knock, or from a declared peer. It
// implements setup.Visit.
type visit struct {
	*exchange
	name     string // at which the dialer knocked
	knock    wire.Knock
	relay    *caller // the sibling that passed the knock on, if one did
	helloDue bool    // the dialer may have sent a hello that has not been read

	ctx    context.Context
	cancel context.CancelFunc
}

// newVisit starts the visit of c, which is nil for a declared peer.
func (d *door) newVisit(c *caller, tcp net.Conn, knock wire.Knock) *visit {
	v := &visit{knock: knock}
	var knocked *channel
	switch {
	case c == nil:
	case c.relayed:
		v.relay = c
	default:
		knocked, v.name = c.ch, c.name
		knocked.onStall, knocked.eager = d.changed, d.plan.spin >= 0 && !c.remote()
	}
	v.exchange = d.plan.newHandshake(knocked, tcp, d.network)
	v.door = d
	v.ctx, v.cancel = context.WithCancel(context.Background())
	v.inband.onStall = d.changed
	return v
}

func (v *visit) Discourage() { v.discouraged.Store(true) }

func (v *visit) Stalled() bool {
	side := v.side()
	return v.inband.stalled() || side != nil && side.stalled()
}

func (v *visit) Cancel() {
	v.cancel()
	past := time.Unix(1, 0)
	_ = v.inband.side.SetReadDeadline(past)
	if side := v.side(); side != nil {
		_ = side.side.SetReadDeadline(past)
	}
}

func (v *visit) Upgrade() setup.Outcome {
	defer v.cancel()
	defer func() {
		if (v.knocked != nil || v.relay != nil) && !v.helloDue {
			v.door.forgetHello(v.knock)
		}
	}()
	v.deadline = time.Now().Add(listenerTimeout)
	if v.relay != nil {
		err := v.admissible(v.relay.ch)
		if v.helloDue = err == nil; v.helloDue {
			_ = v.relay.ch.send(wire.Claim{Token: newSecret()}.Frame())
		}
		if v.relay.dismiss(err); err != nil {
			return v.end(verdict{reason: err}, nil)
		}
	}
	if v.knocked == nil {
		return v.greet()
	}
	defer budget.Descriptors.Add(-1) // the knock's; a link has counted its own

	if err := v.admissible(v.knocked); err != nil {
		_ = v.knocked.excuse(wire.KindDecline, err)
		return v.end(verdict{reason: err}, nil)
	}
	token := newSecret()
	proceed, err := v.claim(token)
	if v.helloDue = proceed || err != nil; !proceed {
		if err == nil && sock.Waiting(v.tcp, len(wire.Magic)) == wire.Magic {
			err = reason.ErrUntrusted.With("the dialer believed another process's claim")
		}
		return v.end(verdict{reason: errWithdrawn}, err)
	}
	hello, err := v.readHello()
	switch {
	case errors.Is(err, errNotHello):
		// Someone knocked in a plain client's name. That client is unharmed.
		v.helloDue = isDead(v.tcp, v.knock)
		return v.end(verdict{reason: reason.ErrUntrusted.Because(err)}, nil)
	case err != nil:
		return v.end(verdict{}, err)
	case hello.Token != token || hello.Door != v.name:
		return v.end(verdict{}, reason.ErrUntrusted.With("the hello does not belong to the knock"))
	}
	return v.end(v.serve(v.ctx, hello))
}

func (v *visit) admissible(knocked *channel) error {
	if isLayer(v.tcp) {
		return errLayer
	}
	return checkOwner(knocked.side, v.knock.Source, v.knock.Target)
}

var errLayer = reason.ErrUnsupported.With("the wrapped listener adds a layer such as TLS; put that layer outside l5net")

// An upgrade replaces the connection, and with it whatever a wrapper does to
// the bytes. A wrapper that says it is a layer, as TLS does, must stay.
func isLayer(c net.Conn) bool {
	_, ok := c.(interface{ NetConn() net.Conn })
	return ok
}

// claim reports whether the dialer goes on to say hello. If it does not, and
// there is no error, the TCP connection is untouched.
func (v *visit) claim(token wire.Secret) (proceed bool, err error) {
	if v.knocked.send(wire.Claim{Token: token}.Frame()) != nil {
		return false, nil
	}
	f, err := v.knocked.receive(v.ctx, v.deadline)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		// From here a "go" fails at its sender, which then stays on TCP. One
		// that slipped in before has a hello behind it.
		v.knocked.side.StopReceiving()
		if _, arrived, _ := v.knocked.poll(); arrived {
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

func (v *visit) readHello() (wire.Hello, error) {
	_ = v.tcp.SetReadDeadline(v.deadline)
	err := v.ctx.Err()
	if tcp, ok := v.tcp.(*net.TCPConn); ok && err == nil {
		v.inband.stall(func() { err = peekMagic(tcp) })
	}
	if err != nil {
		return wire.Hello{}, err
	}
	f, err := v.inband.receive(v.ctx, v.deadline)
	if err != nil {
		return wire.Hello{}, err
	}
	v.helloDue = false
	// The dialer's clock started at its hello, however late that was. Starting
	// this one again keeps the listener from giving up first.
	v.deadline = time.Now().Add(listenerTimeout)
	return wire.ParseHello(f)
}
