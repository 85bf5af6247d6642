// Package benchcmd is the command "l5 bench".
package benchcmd

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"strings"

	"github.com/l5net/l5/internal/cli/bench"
)

// Main runs the command, and returns its exit status.
func Main(args []string, stdout, stderr io.Writer) int {
	o, err := parse(args, stdout)
	if errors.Is(err, flag.ErrHelp) {
		return 0
	}
	status := 2
	if err == nil {
		status, err = 1, o.run(stdout, stderr)
	}
	if err == nil {
		return 0
	}
	fmt.Fprintln(stderr, "l5 bench:", err)
	return status
}

func (o *options) run(stdout, stderr io.Writer) error {
	if o.serve != "" {
		ln, err := net.Listen("tcp", o.serve)
		if err != nil {
			return err
		}
		fmt.Fprintln(stderr, "serving on", ln.Addr())
		return bench.Serve(ln)
	}
	server, err := o.server()
	if err != nil {
		return err
	}
	defer server.Close()
	if o.transports == nil {
		o.transports = []string{"tcp", "unix", "floor", "shm"}
		if !server.Local() {
			o.transports = []string{"tcp", "rdma"}
		}
	}
	if o.beside.path != "" {
		if err := o.beside.readHelp(); err != nil {
			return err
		}
	}
	cases := o.cases()
	if len(cases) == 0 {
		return errors.New("none of those transports can run those workloads")
	}

	out, progress := newCSV(stdout), io.Discard
	if isTerminal(stdout) {
		out, progress = newTable(stdout), stderr
	}
	for i, specs := range cases {
		results, err := bench.Compare(specs, o.rounds, func(s bench.Spec, round int) (bench.Result, error) {
			fmt.Fprintf(progress, "\r\033[K[%d/%d] %s on %s, round %d of %d", i+1, len(cases), s.Workload, s.Transport, round, o.rounds)
			if strings.HasSuffix(s.Transport, besideSuffix) {
				return o.beside.run(s)
			}
			return server.Run(s)
		})
		fmt.Fprint(progress, "\r\033[K")
		if err == nil {
			err = out.print(results)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (o *options) server() (*bench.Server, error) {
	if o.connect != "" {
		return bench.Connect(o.connect)
	}
	return bench.Spawn()
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	if !ok {
		return false
	}
	info, err := f.Stat()
	null, _ := os.Stat(os.DevNull)
	return err == nil && info.Mode()&os.ModeCharDevice != 0 && !os.SameFile(info, null)
}
