//go:build l5patch

// "l5 go" adds this file to package net. The edits in ../netedits.go lead here.

package net

import (
	"context"
	"errors"
	"fmt"
	"internal/poll"
	"io"
	"os"
	"runtime"
	"strings"
	"syscall"
	"time"
)

// L5NetHooks is for l5net, which sets it before a program's own packages are initialized.
var L5NetHooks struct {
	Dial         func(ctx context.Context, d Dialer, network, address string) (Conn, error)
	Listen       func(network string, inherited bool, open func() (Listener, error)) (Listener, error)
	WriteBuffers func(carrier Conn, v *Buffers) (int64, error)
}

// L5NetUnhookDialer is for l5net.
func L5NetUnhookDialer(d *Dialer) { d.unhooked = true }

// L5NetUnhookListenConfig is for l5net.
func L5NetUnhookListenConfig(lc *ListenConfig) { lc.unhooked = true }

// L5NetCarrier is for l5net.
func L5NetCarrier(c Conn) Conn {
	if carrier := carrierOf(c); carrier != nil {
		return carrier
	}
	return c
}

// A connCarrier stands behind a TCPConn, and makes that type's errors itself.
type connCarrier interface {
	Conn
	io.ReaderFrom
	io.WriterTo
	syscall.Conn
	CloseRead() error
	CloseWrite() error
	SetLinger(sec int) error
	SetNoDelay(noDelay bool) error
	SetKeepAlive(keepalive bool) error
	SetKeepAlivePeriod(d time.Duration) error
	SetKeepAliveConfig(config KeepAliveConfig) error
	SetReadBuffer(bytes int) error
	SetWriteBuffer(bytes int) error
}

// A listenerCarrier does the same for a TCPListener.
type listenerCarrier interface {
	Listener
	syscall.Conn
	SetDeadline(t time.Time) error
	File() (*os.File, error)
}

func (c *conn) carried() bool        { return c.ok() && c.fd.carrier != nil }
func (l *TCPListener) carried() bool { return l.ok() && l.carrier != nil }

// Read and Write are not prologues of conn's, where the call of an interface would
// move the buffers of UDP and Unix sockets to the heap too.

// Read implements the Conn Read method.
func (c *TCPConn) Read(b []byte) (int, error) {
	if c.carried() {
		return c.fd.carrier.Read(b)
	}
	return c.conn.Read(b)
}

// Write implements the Conn Write method.
func (c *TCPConn) Write(b []byte) (int, error) {
	if c.carried() {
		return c.fd.carrier.Write(b)
	}
	return c.conn.Write(b)
}

// carrierOf returns what stands behind r, or nil.
func carrierOf(r io.Reader) connCarrier {
	tcp, _ := r.(*TCPConn)
	if tcp == nil || !tcp.carried() {
		return nil
	}
	return tcp.fd.carrier
}

// readsCarrier reports whether there is no descriptor to splice r from.
func readsCarrier(r io.Reader) bool {
	if limited, ok := r.(*io.LimitedReader); ok {
		r = limited.R
	}
	return carrierOf(r) != nil
}

// asTCPConn dresses what l5net returned. A carrier gets no descriptor, so code
// that finds a way round it fails with EBADF, and loses no bytes.
func asTCPConn(c Conn, network string) *TCPConn {
	if tcp, ok := c.(*TCPConn); ok {
		return tcp
	}
	fd := &netFD{pfd: poll.FD{Sysfd: -1}, net: network, laddr: c.LocalAddr(), raddr: c.RemoteAddr(), carrier: c.(connCarrier)}
	return &TCPConn{conn{fd}}
}

// asOpError is for l5net's own errors, such as a bad setting. Callers assert that type.
func asOpError(err error, op, network string) error {
	if _, ok := err.(*OpError); ok {
		return err
	}
	return &OpError{Op: op, Net: network, Err: err}
}

func (d *Dialer) hooked(network string) bool {
	return (d == nil || !d.unhooked) && (network == "tcp" || network == "tcp4" || network == "tcp6")
}

func (d *Dialer) dialHooked(ctx context.Context, network, address string) (Conn, error) {
	c, err := L5NetHooks.Dial(ctx, *d, network, address)
	if err != nil {
		return nil, asOpError(err, "dial", network)
	}
	return asTCPConn(c, network), nil
}

// dialTCPHooked takes DialTCP through the same hook. When that calls DialContext,
// dialTarget leads back to dialTCP, so that raddr is never parsed from text.
func dialTCPHooked(ctx context.Context, dialer *Dialer, network string, laddr, raddr *TCPAddr) (*TCPConn, error) {
	var d Dialer
	if dialer != nil {
		d = *dialer
	}
	d.LocalAddr, d.target = laddr.opAddr(), raddr
	c, err := d.dialHooked(ctx, network, raddr.String())
	tcp, _ := c.(*TCPConn)
	return tcp, err
}

func (d *Dialer) dialTarget(ctx context.Context, network string) (Conn, error) {
	laddr, _ := d.LocalAddr.(*TCPAddr)
	return asConn(dialTCP(ctx, d, network, laddr, d.target))
}

// asConn keeps a nil pointer out of the interface.
func asConn(c *TCPConn, err error) (Conn, error) {
	if err != nil {
		return nil, err
	}
	return c, nil
}

func listenHooked(network string, inherited bool, open func() (*TCPListener, error)) (*TCPListener, error) {
	var ln TCPListener
	carrier, err := L5NetHooks.Listen(network, inherited, func() (Listener, error) {
		inner, err := open()
		if err != nil {
			return nil, err
		}
		inner.lc.Control = nil // it may lead to ln, which could then never be collected
		ln = *inner
		return inner, nil
	})
	if err != nil {
		return nil, err
	}
	ln.carrier = carrier.(listenerCarrier)
	return &ln, nil
}

func (sl *sysListener) listenHooked(ctx context.Context, laddr *TCPAddr, proto int) (*TCPListener, error) {
	plain := *sl
	plain.unhooked = true
	return listenHooked(sl.network, false, func() (*TCPListener, error) { return plain.listenTCPProto(ctx, laddr, proto) })
}

// inheritHooked takes the results of FileListener.
func inheritHooked(ln Listener, err error) (Listener, error) {
	inner, ok := ln.(*TCPListener)
	if !ok {
		return ln, err
	}
	outer, err := listenHooked(inner.fd.net, true, func() (*TCPListener, error) { return inner, nil })
	if err != nil {
		inner.Close()
		return nil, asOpError(err, "file", "file+net")
	}
	return outer, nil
}

func (l *TCPListener) acceptCarried() (*TCPConn, error) {
	c, err := l.carrier.Accept()
	if err != nil {
		return nil, err
	}
	return asTCPConn(c, l.fd.net), nil
}

// gRPC makes every read of a TCPConn through its RawConn, so as to hold no buffer while
// it waits. A carrier can only imitate that, with system calls and spare descriptors.
// Denied a RawConn, gRPC calls Read, as it does with TLS.
const grpcRawReader = "google.golang.org/grpc/internal/transport/readyreader."

func (c *TCPConn) syscallConnCarried() (syscall.RawConn, error) {
	var caller [1]uintptr
	runtime.Callers(3, caller[:]) // that of SyscallConn
	if strings.HasPrefix(runtime.FuncForPC(caller[0]-1).Name(), grpcRawReader) {
		return nil, errUpgraded
	}
	return c.fd.carrier.SyscallConn()
}

var errUpgraded = fmt.Errorf("%w: l5net has upgraded this connection, so no descriptor carries its bytes; L5NET_TRANSPORTS=tcp prevents that", errors.ErrUnsupported)

// A carrier that only watches a real TCPConn's first bytes has the next two methods.

func (c *conn) fileCarried() (*os.File, error) {
	if tcp, ok := c.fd.carrier.(interface{ File() (*os.File, error) }); ok {
		return tcp.File()
	}
	return nil, &OpError{Op: "file", Net: c.fd.net, Source: c.fd.laddr, Addr: c.fd.raddr, Err: errUpgraded}
}

func (c *TCPConn) multipathCarried() (bool, error) {
	if tcp, ok := c.fd.carrier.(interface{ MultipathTCP() (bool, error) }); ok {
		return tcp.MultipathTCP()
	}
	return false, nil
}
