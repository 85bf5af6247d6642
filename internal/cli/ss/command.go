// Package ss is the command "l5 ss". It lists upgraded connections and listeners from
// the ledgers that it finds through /proc, and trusts nothing that it reads there.
package ss

import (
	"io"

	"github.com/l5net/l5/internal/cli/command"
)

// Main runs the command, and returns its exit status.
func Main(args []string, stdout, stderr io.Writer) int {
	var f filter
	c := command.New("ss", "[flags]", stdout, stderr)
	c.Func("pid", "only the processes with an id in this comma-separated `list`", eachOf(f.addPID))
	c.Func("process", "only the processes with a name or an id in this `list`", eachOf(f.addProcess))
	c.Func("port", "only what has a port in this `list`, at either end", eachOf(f.addPort))
	if err := c.FlagsOnly(args); err != nil {
		return c.Refuse(err)
	}
	r, err := survey(&f)
	if err == nil {
		err = c.Print(r)
	}
	if err != nil {
		return c.Fail(err)
	}
	return 0
}
