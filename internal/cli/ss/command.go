// Package ss is the command "l5 ss". It lists upgraded connections and listeners from
// the ledgers that it finds through /proc, and trusts nothing that it reads there.
package ss

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
)

// Main runs the command, and returns its exit status.
func Main(args []string, stdout, stderr io.Writer) int {
	var f filter
	flags := flag.NewFlagSet("l5 ss", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	asJSON := flags.Bool("json", false, "print the report as JSON")
	flags.Func("pid", "only the processes with an id in this comma-separated `list`", eachOf(f.addPID))
	flags.Func("process", "only the processes with a name or an id in this `list`", eachOf(f.addProcess))
	flags.Func("port", "only what has a port in this `list`, at either end", eachOf(f.addPort))
	err := flags.Parse(args)
	if err == nil && flags.NArg() > 0 {
		err = fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}
	if errors.Is(err, flag.ErrHelp) {
		fmt.Fprint(stdout, "usage: l5 ss [flags]\n\nFlags:\n")
		flags.SetOutput(stdout)
		flags.PrintDefaults()
		return 0
	} else if err != nil {
		fmt.Fprintln(stderr, "l5 ss:", err)
		return 2
	}

	r, err := survey(&f)
	if err == nil && *asJSON {
		out := json.NewEncoder(stdout)
		out.SetEscapeHTML(false)
		out.SetIndent("", "  ")
		err = out.Encode(r)
	} else if err == nil {
		err = r.writeTable(stdout)
		r.writeNotes(stderr) // where a pipe to grep does not lose them
	}
	if err != nil {
		fmt.Fprintln(stderr, "l5 ss:", err)
		return 1
	}
	return 0
}
