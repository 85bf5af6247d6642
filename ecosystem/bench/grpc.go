package main

import (
	"context"
	"errors"
	"math"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/interop/grpc_testing"

	"github.com/l5net/l5/internal/cli/bench"
)

// The service is gRPC's own benchmark service.
type echoService struct {
	grpc_testing.UnimplementedBenchmarkServiceServer
}

func (echoService) UnaryCall(_ context.Context, r *grpc_testing.SimpleRequest) (*grpc_testing.SimpleResponse, error) {
	return &grpc_testing.SimpleResponse{Payload: r.GetPayload()}, nil
}

func serveGRPC(ln net.Listener, _ bench.Spec) error {
	server := grpc.NewServer(grpc.MaxRecvMsgSize(math.MaxInt32))
	defer server.Stop()
	grpc_testing.RegisterBenchmarkServiceServer(server, echoService{})
	if err := server.Serve(ln); !errors.Is(err, net.ErrClosed) {
		return err
	}
	return nil
}

type grpcClient struct {
	*grpc.ClientConn
	service grpc_testing.BenchmarkServiceClient
	payload bench.Payload
}

func openGRPC(dial func() (net.Conn, error), s bench.Spec) (bench.Client, error) {
	conn, err := grpc.NewClient("passthrough:///bench",
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) { return dial() }),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	if err != nil {
		return nil, err
	}
	return &grpcClient{conn, grpc_testing.NewBenchmarkServiceClient(conn), bench.NewPayload(s.Size)}, nil
}

func (c *grpcClient) Do(i uint64) error {
	request := &grpc_testing.SimpleRequest{Payload: &grpc_testing.Payload{Body: c.payload.Message(i)}}
	reply, err := c.service.UnaryCall(context.Background(), request)
	if err != nil {
		return err
	}
	return c.payload.Check(i, reply.GetPayload().GetBody())
}

func (*grpcClient) Finish() error { return nil }
