//go:build rdmadevice

package rdmatest

import (
	"context"
	"net/rpc"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/l5net"
)

// ListenBeside is Listen with SO_REUSEPORT.
func (a *Agent) ListenBeside(address string, bound *string) (err error) {
	lc := l5net.ListenConfig{Control: testenv.ReusePort}
	if a.ln, err = lc.Listen(context.Background(), "tcp", address); err == nil {
		*bound = a.ln.Addr().String()
	}
	return err
}

func TestGuestsSeveralProcessesOnOnePort(t *testing.T) {
	a, b := guests(t)
	client, servers := a.strict().start(t), []*peer{b.start(t), b.start(t)}
	address := b.anyPort()
	accepts := make(chan *rpc.Call, len(servers))
	who := map[*rpc.Call]*peer{}
	accept := func(s *peer) { who[s.client.Go("Agent.Accept", None{}, &Report{}, accepts)] = s }
	for _, s := range servers {
		address = call[string](s, "ListenBeside", address)
		accept(s)
	}
	connect := func() (dialed, accepted end) {
		dialed = end{client, call[Report](client, "Dial", Endpoint{Address: address})}
		done := testenv.Await(t, accepts)
		require.NoError(t, done.Error)
		accept(who[done])
		accepted = end{who[done], *done.Reply.(*Report)}
		converse(dialed, accepted)
		return dialed, accepted
	}
	for seen := map[*peer]bool{}; len(seen) < len(servers); {
		dialed, accepted := connect()
		dialed.onRDMA()
		accepted.onRDMA()
		seen[accepted.peer] = true
	}

	servers[0].kill() // it had the RDMA port
	require.Error(t, testenv.Await(t, accepts).Error)
	client = a.start(t)
	eventually(t, "the survivor to upgrade", func() bool {
		dialed, _ := connect()
		return dialed.Transport == l5net.RDMA
	})
}
