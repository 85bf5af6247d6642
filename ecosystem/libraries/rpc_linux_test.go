package libraries_test

import (
	"net/rpc"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/l5net"
)

func TestRPCWithCallsInFlight(t *testing.T) {
	testenv.LeavesNothing(t)
	ln := testenv.Listen(t, l5net.Listen, "127.0.0.1:0")
	dialed := testenv.Dial(t, l5net.Dial, ln.Addr().String())
	accepted := testenv.Accept(t, ln)
	server := rpc.NewServer()
	require.NoError(t, server.Register(Greeter{}))
	go server.ServeConn(accepted)
	client := rpc.NewClient(dialed)

	calls, replies := make([]*rpc.Call, len(sizes)), make([]string, len(sizes))
	for i, size := range sizes {
		calls[i] = client.Go("Greeter.Greet", string(payload(size)), &replies[i], nil)
	}
	for i, size := range sizes {
		require.NoError(t, testenv.Await(t, calls[i].Done).Error)
		same(t, append([]byte("hello, "), payload(size)...), []byte(replies[i]))
	}
	testenv.OnSHM(t, dialed, accepted)
}
