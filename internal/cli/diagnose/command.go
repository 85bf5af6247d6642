// Package diagnose holds the commands "l5 doctor" and "l5 probe".
package diagnose

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"strings"
	"unicode"
)

// A command has what doctor and probe share: flags, and ways to end.
type command struct {
	*flag.FlagSet
	usage          string
	json           bool
	stdout, stderr io.Writer
}

func newCommand(name, usage string, stdout, stderr io.Writer) *command {
	c := &command{FlagSet: flag.NewFlagSet("l5 "+name, flag.ContinueOnError), usage: usage, stdout: stdout, stderr: stderr}
	c.SetOutput(io.Discard)
	c.BoolVar(&c.json, "json", false, "print the report as JSON")
	return c
}

// parse returns the arguments that are not flags. Flags may follow them too.
func (c *command) parse(args []string) (operands []string, err error) {
	for ; ; args = c.Args()[1:] {
		if err := c.Parse(args); err != nil || c.NArg() == 0 {
			return operands, err
		}
		operands = append(operands, c.Arg(0))
	}
}

// refuse answers a command line that cannot be run, and returns the exit status.
func (c *command) refuse(err error) int {
	if errors.Is(err, flag.ErrHelp) {
		fmt.Fprintf(c.stdout, "usage: %s %s\n\nFlags:\n", c.Name(), c.usage)
		c.SetOutput(c.stdout)
		c.PrintDefaults()
		return 0
	}
	c.fail(err)
	return 2
}

// fail prints err on one line, and returns the exit status.
func (c *command) fail(err error) int {
	fmt.Fprintf(c.stderr, "%s: %s\n", c.Name(), plain(err))
	return 1
}

func (c *command) print(report fmt.Stringer) error {
	if !c.json {
		_, err := io.WriteString(c.stdout, report.String())
		return err
	}
	out := json.NewEncoder(c.stdout)
	out.SetEscapeHTML(false)
	out.SetIndent("", "  ")
	return out.Encode(report)
}

// plain returns err's text on one line, without the library's prefix. Part of
// a reason may come from the peer, which must not send the terminal escape codes.
func plain(err error) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, strings.TrimPrefix(err.Error(), "l5net: "))
}
