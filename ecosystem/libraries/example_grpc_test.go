package libraries_test

import (
	"context"
	"fmt"
	"log"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/l5net/l5/l5net"
)

func Example_grpc() {
	ln, err := l5net.Listen("tcp", "127.0.0.1:0") // was net.Listen
	if err != nil {
		log.Panic(err)
	}
	server := grpc.NewServer()
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	go server.Serve(ln) //nolint:errcheck // it ends with GracefulStop
	defer server.GracefulStop()

	conn, err := grpc.NewClient(ln.Addr().String(),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) { // added
			return l5net.DialContext(ctx, "tcp", address)
		}))
	if err != nil {
		log.Panic(err)
	}
	defer conn.Close()

	reply, err := grpc_health_v1.NewHealthClient(conn).Check(context.Background(), &grpc_health_v1.HealthCheckRequest{})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(reply.GetStatus())
	// Output: SERVING
}
