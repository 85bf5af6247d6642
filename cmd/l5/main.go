// Command l5 is l5net's tool. "l5 bench -h" describes its benchmark.
package main

import (
	"fmt"
	"os"

	"github.com/l5net/l5/internal/bench"
	"github.com/l5net/l5/internal/bench/cli"
)

const usage = "usage: l5 bench [flags] [WORKLOAD...]"

func main() {
	bench.RunIfChild()
	if len(os.Args) < 2 {
		fmt.Fprintln(os.Stderr, usage)
		os.Exit(2)
	}
	switch command := os.Args[1]; command {
	case "bench":
		os.Exit(cli.Main(os.Args[2:], os.Stdout, os.Stderr))
	case "help", "-h", "-help", "--help":
		fmt.Println(usage)
	default:
		fmt.Fprintf(os.Stderr, "l5: unknown command %q; %s\n", command, usage)
		os.Exit(2)
	}
}
