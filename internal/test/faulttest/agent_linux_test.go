//go:build amd64 || arm64

package faulttest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/peering"
	"github.com/l5net/l5/internal/reason"
	"github.com/l5net/l5/internal/sys/child"
	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/l5net"
)

const (
	roleVariable child.RoleVariable = "FAULTTEST_AGENT"

	watched, free = "watched", "free" // the roles: with a seccomp filter, and without
	sandboxed     = "sandboxed"       // no agent, but one test

	handoverFD = 3 // the socket on which a watched agent sends its filter's descriptor
)

func TestMain(m *testing.M) {
	role := roleVariable.Role()
	if role == sandboxed {
		enterSandbox()
	}
	if role == "" || role == sandboxed {
		testenv.Main(m)
		return
	}
	// This starts the netpoller before any descriptor is opened and closed again.
	// The filter spares only those below the first gap, and the runtime crashes
	// if a write to the netpoller fails.
	handover := os.NewFile(handoverFD, "handover")
	defer handover.Close()
	if role == watched {
		// Package net probes the system once, with calls that are not ours.
		if ln, err := net.Listen("tcp", "127.0.0.1:0"); err == nil {
			_ = ln.Close()
		}
	}
	a := &Agent{descriptors: descriptors()}
	a.ctx, a.cancel = context.WithCancel(context.Background())
	budget.Buffers.Left() // its limit takes fifty calls to read, once
	if role == watched {
		if err := installFilter(handoverFD, stepFilter); err != nil {
			panic(err)
		}
	}
	testenv.Serve(a)
}

// An Agent is one end, in a process of its own. Its methods return an error only
// for what must never happen. Package rpc requires the exported names.
type Agent struct {
	descriptors int // at the start

	mu       sync.Mutex
	ctx      context.Context
	cancel   context.CancelFunc
	conns    []net.Conn
	ln       net.Listener
	breaches chan error // of ln's conversations
}

type None = testenv.None

type Order struct {
	Address    string
	Transports []l5net.Transport
	Declared   bool
	First      bool // this end speaks first
	Dir        string
}

type Result struct {
	Failure   string // of Listen or Dial
	Canceled  bool   // Failure is the context's
	Cut       string // what ended the conversation early
	Transport l5net.Transport
	Reason    reason.Kind
}

func (o Order) config() l5net.Config {
	c := l5net.Config{Transports: o.Transports, Dir: o.Dir, Spin: -1} // polling would multiply the steps
	if o.Declared {
		c.Peers = loopbackPeers
	}
	return c
}

func (r *Result) fail(err error) error {
	r.Failure, r.Canceled = err.Error(), errors.Is(err, context.Canceled)
	if _, ok := errors.AsType[*net.OpError](err); !ok {
		return fmt.Errorf("not an error that package net would give: %w", err)
	}
	return nil
}

// elsewhere has its door where no dial finds it, as in another container.
type elsewhere struct {
	net.Listener
	port uint16
}

func (e elsewhere) Addr() net.Addr {
	return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 99), Port: int(e.port)}
}

// Listen starts to serve.
func (a *Agent) Listen(o Order, r *Result) error {
	lc := l5net.ListenConfig{Config: o.config()}
	listen := lc.Listen
	if o.Dir != "" {
		listen = new(net.ListenConfig).Listen
	}
	ln, err := listen(context.Background(), "tcp", o.Address)
	if err != nil {
		return r.fail(err)
	}
	if o.Dir != "" {
		ln = lc.Wrap(elsewhere{ln, netip.MustParseAddrPort(o.Address).Port()})
	}
	breaches := make(chan error, 1)
	go func() { breaches <- testenv.Host(ln, o.First) }()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.ln, a.breaches = ln, breaches
	return nil
}

// Dial holds a conversation, and keeps its connection for HangUp.
func (a *Agent) Dial(o Order, r *Result) error {
	a.mu.Lock()
	ctx := a.ctx
	a.mu.Unlock()
	d := l5net.Dialer{Config: o.config()}
	c, err := d.DialContext(ctx, "tcp", o.Address)
	if err != nil {
		return r.fail(err)
	}
	a.mu.Lock()
	a.conns = append(a.conns, c)
	a.mu.Unlock()
	info := l5net.Inspect(c)
	if r.Transport = info.Transport; info.Reason != nil {
		r.Reason, _ = reason.Explain(info.Reason)
	}
	if err = (testenv.Part{Dialer: true, First: o.First}).Converse(c); err != nil && !errors.Is(err, testenv.ErrBreach) {
		r.Cut, err = err.Error(), nil
	}
	return err
}

// HangUp closes Dial's connections.
func (a *Agent) HangUp(None, *None) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, c := range a.conns {
		_ = c.Close()
	}
	a.conns = nil
	a.cancel()
	a.ctx, a.cancel = context.WithCancel(context.Background())
	return nil
}

// Interrupt cancels the dial's context, and closes the listener.
func (a *Agent) Interrupt(None, *None) error {
	a.mu.Lock()
	a.cancel()
	ln := a.ln
	a.mu.Unlock()
	if ln != nil {
		_ = ln.Close()
	}
	return nil
}

// Retire closes the listener, and returns what its conversations found.
func (a *Agent) Retire(None, *None) error {
	a.mu.Lock()
	ln, breaches := a.ln, a.breaches
	a.ln = nil
	a.mu.Unlock()
	if ln == nil {
		return nil
	}
	_ = ln.Close()
	return <-breaches
}

// Audit waits until the process holds no more than it did at the start. The
// collector is off, so no finalizer hides a leak.
func (a *Agent) Audit(None, *None) error {
	end := time.Now().Add(testenv.Patience / 2)
	for pause := time.Millisecond; ; pause *= 2 {
		peering.Sweep() // rather than wait a second in each trial
		if err := a.leak(); err == nil || time.Now().After(end) {
			return err
		}
		time.Sleep(pause)
	}
}

func (a *Agent) leak() error {
	if d, m, r := budget.Descriptors.Used(), budget.Mappings.Used(), budget.Buffers.Used(); d != 0 || m != 0 || r != 0 {
		return fmt.Errorf("the budgets count %d descriptors, %d mappings and %d ring bytes", d, m, r)
	}
	if n := descriptors(); n != a.descriptors {
		return fmt.Errorf("%d descriptors became %d", a.descriptors, n)
	}
	if maps, err := os.ReadFile("/proc/self/maps"); err != nil || strings.Contains(string(maps), "memfd:l5") {
		return errors.Join(errors.New("a segment is still mapped"), err)
	}
	module, harness := strings.TrimSuffix(reflect.TypeFor[l5net.Dialer]().PkgPath(), "l5net"), reflect.TypeFor[Agent]().PkgPath()
	buf := make([]byte, 32<<10)
	for stack := range strings.SplitSeq(string(buf[:runtime.Stack(buf, true)]), "\n\n") {
		// Goroutine 1 waits for the parent's next call.
		if !strings.HasPrefix(stack, "goroutine 1 ") && strings.Count(stack, module) > strings.Count(stack, harness) {
			return fmt.Errorf("a goroutine is left:\n%s", stack)
		}
	}
	return nil
}

func descriptors() int {
	entries, _ := os.ReadDir("/proc/self/fd")
	return len(entries)
}
