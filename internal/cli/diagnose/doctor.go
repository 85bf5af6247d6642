// Package diagnose holds the commands "l5 doctor" and "l5 probe".
package diagnose

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/l5net/l5/internal/cli/command"
	"github.com/l5net/l5/internal/link"
)

const doctorUsage = `[flags]

Checks this host, and says what to change. Run it as the service runs: with
its user, its environment and its limits, and in its container.`

var requirable = []link.Transport{link.SHM, link.RDMA}

// Doctor runs "l5 doctor", and returns its exit status.
func Doctor(args []string, stdout, stderr io.Writer) int {
	c := command.New("doctor", doctorUsage, stdout, stderr)
	var required []link.Transport
	c.Func("require", "exit with status 1 unless each transport in this `list` is ready: shm, rdma", func(list string) error {
		more, err := parseRequired(list)
		required = append(required, more...)
		return err
	})
	if err := c.FlagsOnly(args); err != nil {
		return c.Refuse(err)
	}

	report := examine()
	if err := c.Print(report); err != nil {
		return c.Fail(err)
	}
	for _, t := range required {
		if !report.Ready[t.String()] {
			return c.Fail(fmt.Errorf("%v is required, and is not ready", t))
		}
	}
	return 0
}

func parseRequired(list string) ([]link.Transport, error) {
	var required []link.Transport
	for _, name := range strings.Fields(strings.ReplaceAll(strings.ToLower(list), ",", " ")) {
		t, _ := link.ParseTransport(name)
		if !slices.Contains(requirable, t) {
			return nil, fmt.Errorf("%q is neither shm nor rdma", name)
		}
		required = append(required, t)
	}
	if required == nil {
		return nil, errors.New("the list is empty")
	}
	return required, nil
}

func examine() Report {
	offSwitch := checkSwitch()
	defer ignoreSwitch()()
	r := Report{Checks: checkSettings(offSwitch), Ready: map[string]bool{}}
	add := func(t link.Transport, checks []Check, able bool) {
		allowed := checkAllowed(t, offSwitch)
		r.Checks = append(append(r.Checks, allowed), checks...)
		r.Ready[t.String()] = able && allowed.Status == OK
	}
	shm := checkSharedMemory()
	add(link.SHM, append([]Check{shm}, checkLimits()...), shm.Status == OK)
	rdma, able := checkRDMA()
	add(link.RDMA, rdma, able)
	return r
}
