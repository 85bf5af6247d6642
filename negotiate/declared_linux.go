package negotiate

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/setup"
	"github.com/l5net/l5/internal/stream"
	"github.com/l5net/l5/internal/wire"
)

// Declared peers need no knock: the dialer says hello at once, and the listener
// looks for one for a bounded time.

var errNoHello = link.ErrPlainPeer.With("it is a declared peer, but did not say hello")

func (p *plan) declares(a netip.Addr) bool {
	return slices.ContainsFunc(p.peers, func(prefix netip.Prefix) bool { return prefix.Contains(a) })
}

// declaration implements setup.Knock with no knock.
type declaration struct{ plan *plan }

func (declaration) Matches(netip.AddrPort) bool { return true }
func (declaration) Withdraw()                   {}

func (d declaration) Upgrade(ctx context.Context, tcp net.Conn, network string) setup.Outcome {
	return d.plan.newHandshake(nil, tcp, network).lead(ctx, wire.Hello{})
}

// greet is Upgrade for a declared peer.
func (v *visit) greet() setup.Outcome {
	g := &guard{conn: v.tcp}
	var isHello bool
	var err error
	v.inband.stall(func() { isHello, err = v.sniff(g) })
	if !isHello {
		_ = v.tcp.SetReadDeadline(time.Time{})
		if _, bare := v.tcp.(*net.TCPConn); errors.Is(err, os.ErrDeadlineExceeded) || !bare {
			v.tcp = g.wrap()
		}
		return v.end(verdict{reason: errNoHello}, nil)
	}
	v.inband.partial = g.seen
	hello, err := v.readHello()
	if err != nil {
		return v.end(verdict{}, err)
	}
	return v.end(v.serve(v.ctx, hello))
}

func (v *visit) sniff(g *guard) (isHello bool, err error) {
	_ = v.tcp.SetReadDeadline(time.Now().Add(helloTimeout))
	if err := v.ctx.Err(); err != nil {
		return false, err
	}
	if tcp, ok := v.tcp.(*net.TCPConn); ok {
		err := peekMagic(tcp)
		return err == nil, err
	}
	return g.sniff()
}

// A guard watches the first bytes of a connection that was taken to be plain.
// A hello that comes late must not reach the application.
type guard struct {
	conn net.Conn

	mu      sync.Mutex
	seen    []byte // read, but not yet by the application
	cleared bool
}

// sniff reads until the stream is seen to start as a message does, or not to.
func (g *guard) sniff() (isHello bool, err error) {
	for !g.cleared {
		if string(g.seen) == wire.Magic {
			return true, nil
		}
		buf := make([]byte, len(wire.Magic)-len(g.seen))
		n, err := g.conn.Read(buf)
		g.seen = append(g.seen, buf[:n]...)
		g.cleared = string(g.seen) != wire.Magic[:len(g.seen)] || errors.Is(err, io.EOF)
		if err != nil && !g.cleared {
			return false, err
		}
	}
	return false, nil
}

func (g *guard) Read(p []byte) (int, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(p) == 0 {
		return g.conn.Read(p)
	}
	switch isHello, err := g.sniff(); {
	case isHello:
		stream.Reset(g.conn)
		return 0, &net.OpError{
			Op: "read", Net: "tcp", Source: g.conn.LocalAddr(), Addr: g.conn.RemoteAddr(),
			Err: os.NewSyscallError("read", syscall.ECONNRESET),
		}
	case err != nil:
		return 0, err
	case len(g.seen) > 0:
		n := copy(p, g.seen)
		g.seen = g.seen[n:]
		return n, nil
	}
	return g.conn.Read(p)
}

// wrap returns the connection with its reads going through g.
func (g *guard) wrap() net.Conn {
	if tcp, ok := g.conn.(*net.TCPConn); ok {
		return &guardedTCP{tcp, g}
	}
	return &guardedConn{g.conn, g}
}

type guardedConn struct {
	net.Conn
	guard *guard
}

func (c *guardedConn) Read(p []byte) (int, error) { return c.guard.Read(p) }

type guardedTCP struct {
	*net.TCPConn
	guard *guard
}

func (c *guardedTCP) Read(p []byte) (int, error)         { return c.guard.Read(p) }
func (c *guardedTCP) WriteTo(w io.Writer) (int64, error) { return io.Copy(w, c.guard) }
