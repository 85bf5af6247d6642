// Package command has what those of l5's commands share that print a report.
package command

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"strings"
	"unicode"
)

// A Command has flags, and ways to end.
type Command struct {
	*flag.FlagSet
	usage          string
	json           bool
	stdout, stderr io.Writer
}

// New returns "l5 name", with the flag -json.
func New(name, usage string, stdout, stderr io.Writer) *Command {
	c := &Command{FlagSet: flag.NewFlagSet("l5 "+name, flag.ContinueOnError), usage: usage, stdout: stdout, stderr: stderr}
	c.SetOutput(io.Discard)
	c.BoolVar(&c.json, "json", false, "print the report as JSON")
	return c
}

// Operands parses args, and returns the arguments that are not flags. Flags may follow them too.
func (c *Command) Operands(args []string) (operands []string, err error) {
	for ; ; args = c.Args()[1:] {
		if err := c.Parse(args); err != nil || c.NArg() == 0 {
			return operands, err
		}
		operands = append(operands, c.Arg(0))
	}
}

// FlagsOnly is Operands for a command that takes none.
func (c *Command) FlagsOnly(args []string) error {
	operands, err := c.Operands(args)
	if err == nil && len(operands) > 0 {
		err = fmt.Errorf("unexpected argument %q", operands[0])
	}
	return err
}

// Refuse answers a command line that cannot be run, and returns the exit status.
func (c *Command) Refuse(err error) int {
	if errors.Is(err, flag.ErrHelp) {
		fmt.Fprintf(c.stdout, "usage: %s %s\n\nFlags:\n", c.Name(), c.usage)
		c.SetOutput(c.stdout)
		c.PrintDefaults()
		return 0
	}
	c.Fail(err)
	return 2
}

// Fail prints err on one line, and returns the exit status.
func (c *Command) Fail(err error) int {
	fmt.Fprintf(c.stderr, "%s: %s\n", c.Name(), Plain(err))
	return 1
}

// A Report marshals to JSON, and has a form for people.
type Report interface {
	Write(stdout, stderr io.Writer) error
}

// Print prints report in the form that -json chooses.
func (c *Command) Print(report Report) error {
	if !c.json {
		return report.Write(c.stdout, c.stderr)
	}
	out := json.NewEncoder(c.stdout)
	out.SetEscapeHTML(false)
	out.SetIndent("", "  ")
	return out.Encode(report)
}

// Plain returns err's text on one line, without the library's prefix. Part of
// a reason may come from the peer, which must not send the terminal escape codes.
func Plain(err error) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, strings.TrimPrefix(err.Error(), "l5net: "))
}
