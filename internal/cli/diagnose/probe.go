package diagnose

import (
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/l5net/l5/internal/cli/command"
	"github.com/l5net/l5/l5net"
)

const probeUsage = `[flags] HOST:PORT

Dials a service with the settings in the environment, says why each transport
was or wasn't chosen, and closes. The service's application gets no bytes.
The exit status is 1 if the dial fails.`

// Probe runs "l5 probe", and returns its exit status.
func Probe(args []string, stdout, stderr io.Writer) int {
	c := command.New("probe", probeUsage, stdout, stderr)
	timeout := c.Duration("timeout", 10*time.Second, "the limit on the dial, with its upgrade")
	operands, err := c.Operands(args)
	switch {
	case err != nil:
	case *timeout <= 0:
		err = errors.New("-timeout must be above 0")
	case len(operands) != 1:
		err = errors.New("give one address, as HOST:PORT")
	default:
		_, _, err = net.SplitHostPort(operands[0])
	}
	if err != nil {
		return c.Refuse(err)
	}

	// A strict dial that fails returns no connection to inspect, but has an outcome.
	var last *l5net.Outcome
	d := l5net.Dialer{Timeout: *timeout, Config: l5net.Config{OnOutcome: func(o l5net.Outcome) { last = &o }}}
	conn, err := d.Dial("tcp", operands[0])
	if err == nil {
		defer conn.Close()
	}
	if last != nil {
		if err := c.Print(newProbeReport(*last, err)); err != nil {
			return c.Fail(err)
		}
	}
	if err != nil {
		return c.Fail(fmt.Errorf("cannot connect: %s", command.Plain(err)))
	}
	return 0
}
