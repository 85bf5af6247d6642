// Command l5 is l5net's tool. "l5 help" lists its commands.
package main

import (
	"fmt"
	"os"
	"strings"

	_ "github.com/l5net/l5" // the source that "l5 go" builds into programs
	"github.com/l5net/l5/internal/cli/bench"
	"github.com/l5net/l5/internal/cli/benchcmd"
	"github.com/l5net/l5/internal/cli/diagnose"
	"github.com/l5net/l5/internal/cli/gocmd"
	"github.com/l5net/l5/internal/cli/ss"
)

const usage = `usage: l5 COMMAND

  go ARGS...                   run the go command, so that the program's TCP goes through l5net
  doctor [flags]               check this host, and say what to change
  probe [flags] HOST:PORT      dial a service, and say why each transport was or wasn't chosen
  ss [flags]                   list this host's upgraded connections and l5net listeners
  bench [flags] [WORKLOAD...]  measure the transports
  version [FILE...]            say which build this is, or which l5net each program has

"l5 COMMAND -h" describes a command's flags.`

func main() {
	bench.RunIfChild()
	if len(os.Args) < 2 {
		fmt.Fprintln(os.Stderr, usage)
		os.Exit(2)
	}
	switch command := os.Args[1]; command {
	case "go":
		os.Exit(gocmd.Main(os.Args[2:], release(ownBuild())))
	case "doctor":
		os.Exit(diagnose.Doctor(os.Args[2:], os.Stdout, os.Stderr))
	case "probe":
		os.Exit(diagnose.Probe(os.Args[2:], os.Stdout, os.Stderr))
	case "ss":
		os.Exit(ss.Main(os.Args[2:], os.Stdout, os.Stderr))
	case "bench":
		os.Exit(benchcmd.Main(os.Args[2:], os.Stdout, os.Stderr))
	case "version":
		switch files := os.Args[2:]; {
		case len(files) == 0:
			version(os.Stdout)
		case strings.HasPrefix(files[0], "-"):
			fmt.Fprintln(os.Stderr, "usage: l5 version [FILE...]")
			os.Exit(2)
		default:
			os.Exit(gocmd.Version(files, os.Stdout, os.Stderr))
		}
	case "help", "-h", "-help", "--help":
		fmt.Println(usage)
	default:
		fmt.Fprintf(os.Stderr, "l5: unknown command %q; \"l5 help\" lists them\n", command)
		os.Exit(2)
	}
}
