//go:build patched

package patched

import (
	"net"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/l5net/l5/l5net"
)

func TestGRPCReadsAnUpgradedConnectionByRead(t *testing.T) {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer()
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	go server.Serve(ln) //nolint:errcheck // the call would fail
	defer server.Stop()
	client, err := grpc.NewClient(ln.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	defer client.Close()

	reply, err := grpc_health_v1.NewHealthClient(client).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{})
	require.NoError(t, err)
	require.Equal(t, grpc_health_v1.HealthCheckResponse_SERVING, reply.GetStatus())
	require.EqualValues(t, 2, l5net.Snapshot().Open[l5net.SHM])

	for buf := make([]byte, 1<<20); ; runtime.Gosched() { // until both ends wait for their next frame
		stacks := string(buf[:runtime.Stack(buf, true)])
		require.NotContains(t, stacks, "stream.rawConn.Read(")
		if strings.Count(stacks, "stream.(*Conn).Read(") == 2 {
			return
		}
	}
}
