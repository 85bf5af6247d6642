package testenv

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/net/netutil"
	"golang.org/x/sys/unix"

	"github.com/l5net/l5/l5net"
)

// ReusePort is a Control that sets SO_REUSEPORT.
func ReusePort(_, _ string, socket syscall.RawConn) (err error) {
	return errors.Join(socket.Control(func(fd uintptr) {
		err = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT, 1)
	}), err)
}

// ListenBeside is Listen with SO_REUSEPORT.
func (p *Peer) ListenBeside(address string) (bound string) {
	p.tb.Helper()
	return Ask[string](p.Child, "ListenBeside", address)
}

// ListenBeside serves Peer.ListenBeside.
func (a *Agent) ListenBeside(address string, bound *string) (err error) {
	lc := l5net.ListenConfig{Control: ReusePort}
	if a.ln, err = lc.Listen(context.Background(), "tcp", address); err == nil {
		*bound = a.ln.Addr().String()
	}
	return err
}

// StartWithListener starts a peer that inherits a listening socket, as in
// socket activation, and wraps it. A limit above 0 puts a netutil.LimitListener
// inside.
func StartWithListener(t *testing.T, socket *os.File, limit int) *Peer {
	p := start(t, syscall.SysProcAttr{}, socket)
	Ask[None](p.Child, "Inherit", limit)
	return p
}

// Inherit serves StartWithListener.
func (a *Agent) Inherit(limit int, _ *None) error {
	file := os.NewFile(3, "inherited")
	defer file.Close()
	ln, err := net.FileListener(file)
	if err != nil {
		return err
	}
	if limit > 0 {
		ln = netutil.LimitListener(ln, limit)
	}
	a.ln = l5net.Wrap(ln)
	return nil
}

// DropRoot makes the peer run as user and group id from now on.
func (p *Peer) DropRoot(id int) { Ask[None](p.Child, "Become", id) }

// ServeEcho serves HTTP on the listener. A response repeats the request's body.
// Its header "Transport" says what the server sees, and "Pid" who that is.
func (p *Peer) ServeEcho() { Ask[None](p.Child, "Serve", None{}) }

// Retire closes the listener, lets its connections end, and shuts the server down.
func (p *Peer) Retire() { Ask[None](p.Child, "Retire", None{}) }

type web struct {
	server http.Server
	busy   sync.WaitGroup // Serve, and each connection
}

// Serve serves Peer.ServeEcho.
func (a *Agent) Serve(None, *None) error {
	type connKey struct{}
	w := &a.web
	w.server.ConnContext = func(ctx context.Context, c net.Conn) context.Context {
		w.busy.Add(1)
		return context.WithValue(ctx, connKey{}, c)
	}
	w.server.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateClosed {
			w.busy.Done()
		}
	}
	w.server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Transport", l5net.Inspect(r.Context().Value(connKey{}).(net.Conn)).Transport.String())
		w.Header().Set("Pid", strconv.Itoa(os.Getpid()))
		_, _ = w.Write(body)
	})
	w.busy.Go(func() { _ = w.server.Serve(a.ln) })
	return nil
}

// Retire serves Peer.Retire.
func (a *Agent) Retire(None, *None) error {
	err := a.ln.Close()
	a.web.busy.Wait()
	return errors.Join(err, a.web.server.Shutdown(context.Background()))
}
