//go:build rdmadevice

package rdmatest

import (
	"io"
	"net/rpc"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/l5net"
)

// A peer is a test's handle on an Agent. Each test starts its own, so that each
// dial is tried with nothing learnt or loaded beforehand.
type peer struct {
	machine
	t      *testing.T
	client *rpc.Client
}

// start starts an agent that ends with the test. args, if given, is its whole
// command line.
func (m machine) start(t *testing.T, args ...string) *peer {
	t.Helper()
	if args == nil {
		args = []string{self(t)}
	}
	conn := m.launch(t, command{args, append([]string{roleVariable.Entry("agent")}, m.env...)})
	p := &peer{m, t, rpc.NewClient(conn)}
	t.Cleanup(func() {
		// The next test may remove the device, which waits for its users.
		_ = conn.CloseWrite()
		_ = conn.SetDeadline(time.Now().Add(patience))
		_, _ = io.Copy(io.Discard, conn)
		_ = conn.Close()
	})
	return p
}

func (p *peer) await(call *rpc.Call) error {
	p.t.Helper()
	select {
	case <-call.Done:
	case <-time.After(patience):
		select {
		case <-p.client.Go("Agent.PrintStacks", None{}, &None{}, nil).Done:
		case <-time.After(patience / 10):
		}
		p.t.Fatalf("waited %v for %s(%+v) at %v", patience, call.ServiceMethod, call.Args, p.address)
	}
	return call.Error
}

// begin starts a call of an Agent's method, and returns the function that waits
// for it to succeed.
func begin[Result, Argument any](p *peer, method string, arg Argument) func() Result {
	var r Result
	call := p.client.Go("Agent."+method, arg, &r, nil)
	return func() Result {
		p.t.Helper()
		require.NoError(p.t, p.await(call), method)
		return r
	}
}

func call[Result, Argument any](p *peer, method string, arg Argument) Result {
	p.t.Helper()
	return begin[Result](p, method, arg)()
}

// callLast calls a method that ends the process, and waits until it is gone.
func callLast[Argument any](p *peer, method string, arg Argument) {
	p.t.Helper()
	require.ErrorIs(p.t, p.await(p.client.Go("Agent."+method, arg, &None{}, nil)), io.ErrUnexpectedEOF, method)
}

func (p *peer) kill() {
	p.t.Helper()
	callLast(p, "Die", None{})
}

// run runs a shell command on p's machine.
func (p *peer) run(line string) string {
	p.t.Helper()
	return call[string](p, "Run", []string{"sh", "-c", line})
}

// alter runs do now, and undo when the test ends. It then waits for the port,
// whose state follows the interface's with a delay.
func (m machine) alter(t *testing.T, do, undo string) *peer {
	t.Helper()
	admin := m.start(t)
	admin.run(do)
	t.Cleanup(func() {
		admin.run(undo)
		eventually(t, "the port to be active", func() bool { return call[bool](admin, "HasPort", None{}) })
	})
	return admin
}

func (p *peer) listen() string {
	p.t.Helper()
	return call[string](p, "Listen", Endpoint{Address: p.anyPort()})
}

// connect dials e, at which server listens.
func (p *peer) connect(server *peer, e Endpoint) (dialed, accepted end) {
	p.t.Helper()
	accept := begin[Report](server, "Accept", None{})
	dialed = end{p, call[Report](p, "Dial", e)}
	accepted = end{server, accept()}
	require.Equal(p.t, dialed.Local, accepted.Remote, "the server accepted some other connection")
	return dialed, accepted
}

// upgrade is connect, repeated until it gives RDMA. Under emulation, a dial that
// may fall back sometimes does.
func (p *peer) upgrade(server *peer, e Endpoint) (dialed, accepted end) {
	p.t.Helper()
	eventually(p.t, "an upgrade", func() bool {
		last := dialed.Text
		if dialed, accepted = p.connect(server, e); dialed.Transport != l5net.RDMA && dialed.Text != last {
			p.t.Log("fell back:", dialed.Text)
		}
		return dialed.Transport == l5net.RDMA
	})
	accepted.onRDMA()
	return dialed, accepted
}

func (p *peer) snapshot() l5net.Stats {
	p.t.Helper()
	return call[l5net.Stats](p, "Snapshot", None{})
}

// pair connects client to a new listener of server's.
func pair(client, server *peer) (dialed, accepted end) {
	client.t.Helper()
	return client.connect(server, Endpoint{Address: server.listen()})
}

// rdmaPair returns an upgraded connection between two new processes.
func rdmaPair(t *testing.T, client, server machine) (dialed, accepted end) {
	t.Helper()
	dialer, listener := client.start(t), server.start(t)
	return dialer.upgrade(listener, Endpoint{Address: listener.listen()})
}
