// Command bench is "l5 bench" with two more workloads, grpc and fasthttp. They
// live in a module of their own so that users of l5net do not inherit theirs.
package main

import (
	"os"

	"github.com/l5net/l5/internal/cli/bench"
	"github.com/l5net/l5/internal/cli/benchcmd"
)

func addWorkloads() {
	bench.Workloads["grpc"] = bench.Workload{
		About: "gRPC unary calls that echo their message", Sizes: []int{64}, Conns: []int{1},
		Serve: serveGRPC, Open: openGRPC,
	}
	bench.Workloads["fasthttp"] = bench.Workload{
		About: "fasthttp with keep-alive; the size is the body's", Sizes: []int{64}, Conns: []int{1},
		Serve: serveFastHTTP, Open: openFastHTTP,
	}
}

func main() {
	addWorkloads()
	bench.RunIfChild()
	os.Exit(benchcmd.Main(os.Args[1:], os.Stdout, os.Stderr))
}
