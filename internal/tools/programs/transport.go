package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
)

// An outcome is a line of l5net's log about one end of a connection.
type outcome struct {
	line, what, op, local, remote, transport string
}

// The attributes are optional, so that a warning is an outcome too, and fails.
var outcomeLine = regexp.MustCompile(`l5net: connection ([^"]*)(?:" op=(\S+) local=(\S+) remote=(\S+) transport=(\S+))?`)

func parseOutcomes(output []string) []outcome {
	var outcomes []outcome
	for _, line := range output {
		if m := outcomeLine.FindStringSubmatch(line); m != nil {
			outcomes = append(outcomes, outcome{line, m[1], m[2], m[3], m[4], m[5]})
		}
	}
	return outcomes
}

// withoutSelfDials drops both ends of a process's connections to itself, such as
// that of etcd's HTTP gateway.
func withoutSelfDials(all []outcome) []outcome {
	return slices.DeleteFunc(slices.Clone(all), func(o outcome) bool {
		return o.op != "" && slices.ContainsFunc(all, o.isOtherEnd)
	})
}

func (o outcome) isOtherEnd(other outcome) bool {
	return o.local == other.remote && o.remote == other.local
}

// checkTransports takes the output of a client, and of each server that it used.
func (p pair) checkTransports(client []string, servers ...[]string) error {
	errs := []error{p.checkEnd("the client", p.client, client, len(servers)*p.program.connections)}
	for i, server := range servers {
		errs = append(errs, p.checkEnd(fmt.Sprint("server ", i+1), p.server, server, p.program.connections))
	}
	return errors.Join(errs...)
}

func (p pair) checkEnd(name string, b build, output []string, connections int) error {
	outcomes := parseOutcomes(output)
	if b == plain {
		if len(outcomes) > 0 {
			return fmt.Errorf("%s is a plain build, but logged: %s", name, outcomes[0].line)
		}
		return nil
	}
	outcomes = withoutSelfDials(outcomes)
	for _, o := range outcomes {
		if o.transport != p.transport() || o.what != "upgraded" && o.what != "stayed on TCP" {
			return fmt.Errorf("%s should be on %s, but logged: %s", name, p.transport(), o.line)
		}
	}
	if len(outcomes) < connections {
		return fmt.Errorf("%s logged %d connections, and should have made %d", name, len(outcomes), connections)
	}
	return nil
}
