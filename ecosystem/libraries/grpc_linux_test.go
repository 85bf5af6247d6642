package libraries_test

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/status"

	"github.com/l5net/l5/internal/test/testenv"
)

type grpcEcho struct {
	pb.UnimplementedBenchmarkServiceServer
}

func (grpcEcho) UnaryCall(_ context.Context, r *pb.SimpleRequest) (*pb.SimpleResponse, error) {
	return &pb.SimpleResponse{Payload: r.GetPayload()}, nil
}

func (grpcEcho) StreamingCall(stream pb.BenchmarkService_StreamingCallServer) error {
	for {
		r, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = stream.Send(&pb.SimpleResponse{Payload: r.GetPayload()})
		}
		if err != nil {
			return err
		}
	}
}

func startGRPC(t *testing.T) (*hop, *grpc.Server, *grpc.ClientConn) {
	testenv.LeavesNothing(t)
	h, server := newHop(t), grpc.NewServer()
	pb.RegisterBenchmarkServiceServer(server, grpcEcho{})
	var serving sync.WaitGroup
	serving.Go(func() { assert.NoError(t, server.Serve(h)) })
	t.Cleanup(serving.Wait)
	t.Cleanup(server.Stop)

	conn, err := grpc.NewClient(h.address,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
			return h.dialed.dial(ctx, "tcp", address)
		}))
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return h, server, conn
}

func grpcRequest(size int) *pb.SimpleRequest {
	return &pb.SimpleRequest{Payload: &pb.Payload{Body: payload(size)}}
}

func converse(t *testing.T, stream pb.BenchmarkService_StreamingCallClient) {
	t.Helper()
	for _, size := range sizes {
		require.NoError(t, stream.Send(grpcRequest(size)))
		reply, err := stream.Recv()
		require.NoError(t, err)
		same(t, payload(size), reply.GetPayload().GetBody())
	}
}

func finish(t *testing.T, stream pb.BenchmarkService_StreamingCallClient) {
	t.Helper()
	require.NoError(t, stream.CloseSend())
	_, err := stream.Recv()
	require.ErrorIs(t, err, io.EOF)
}

func TestGRPCUnary(t *testing.T) {
	h, _, conn := startGRPC(t)
	for _, size := range sizes {
		reply, err := pb.NewBenchmarkServiceClient(conn).UnaryCall(patiently(t), grpcRequest(size))
		require.NoError(t, err)
		same(t, payload(size), reply.GetPayload().GetBody())
	}
	h.onSHM(t, 1)
}

func TestGRPCStreaming(t *testing.T) {
	h, _, conn := startGRPC(t)
	stream, err := pb.NewBenchmarkServiceClient(conn).StreamingCall(patiently(t))
	require.NoError(t, err)
	converse(t, stream)
	finish(t, stream)
	h.onSHM(t, 1)
}

func TestGRPCGracefulStopLetsAStreamFinish(t *testing.T) {
	h, server, conn := startGRPC(t)
	ctx, client := patiently(t), pb.NewBenchmarkServiceClient(conn)
	stream, err := client.StreamingCall(ctx)
	require.NoError(t, err)
	converse(t, stream)

	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		server.GracefulStop()
	}()
	require.True(t, conn.WaitForStateChange(ctx, connectivity.Ready), "the client hears GOAWAY")
	_, err = client.UnaryCall(ctx, grpcRequest(1))
	require.Equal(t, codes.Unavailable, status.Code(err), "a new call: %v", err)

	converse(t, stream)
	finish(t, stream)
	testenv.Await(t, stopped)
	h.onSHM(t, 1)
}
