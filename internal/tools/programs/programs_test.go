package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestClientsShareTheirCommands(t *testing.T) {
	read := func(p program) string {
		source, err := os.ReadFile(filepath.Join("../../../ecosystem/programs", p.name, "commands.go"))
		require.NoError(t, err)
		return string(source)
	}
	for _, p := range programs[1:] {
		require.Equal(t, read(programs[0]), read(p), p.name)
	}
}

func TestCheckTransports(t *testing.T) {
	line := func(what, op string, local, remote int, transport string) string {
		return fmt.Sprintf(`level=DEBUG msg="l5net: connection %s" op=%s local=127.0.0.1:%d remote=127.0.0.1:%d transport=%s`,
			what, op, local, remote, transport)
	}
	dial, accept := line("upgraded", "dial", 2, 1, "shm"), line("upgraded", "accept", 1, 2, "shm")
	tcpDial, tcpAccept := line("stayed on TCP", "dial", 2, 1, "tcp"), line("stayed on TCP", "accept", 1, 2, "tcp")
	selfDial, selfAccept := line("upgraded", "dial", 3, 1, "shm"), line("upgraded", "accept", 1, 3, "shm")
	reset := line("reset", "dial", 2, 1, "tcp")
	const warning = `msg="l5net: connection reset; dial it with package net" local=127.0.0.1:2`
	type log = []string
	for name, c := range map[string]struct {
		server, client        build
		dialed, first, second log
		want                  string
	}{
		"upgraded":         {l5, l5, log{dial, dial}, log{"ready", accept}, log{accept}, ""},
		"plain":            {plain, plain, nil, log{"ready"}, nil, ""},
		"plain client":     {l5, plain, nil, log{selfDial, selfAccept, tcpAccept}, log{tcpAccept}, ""},
		"plain server":     {plain, l5, log{tcpDial, tcpDial}, nil, nil, ""},
		"no second dial":   {l5, l5, log{dial}, log{accept}, log{accept}, "the client logged 1 connections"},
		"only a self-dial": {l5, l5, log{dial, dial}, log{accept}, log{selfDial, selfAccept}, "server 2 logged 0 connections"},
		"fallback":         {l5, l5, log{dial, dial}, log{accept}, log{tcpAccept}, "server 2 should be on shm"},
		"reset":            {plain, l5, log{tcpDial, reset}, nil, nil, "the client should be on tcp"},
		"warning":          {l5, l5, log{dial, dial, warning}, log{accept}, log{accept}, "the client should be on shm"},
		"not plain":        {plain, plain, nil, log{tcpAccept}, nil, "server 1 is a plain build"},
	} {
		t.Run(name, func(t *testing.T) {
			err := pair{program{connections: 1}, c.server, c.client}.checkTransports(c.dialed, c.first, c.second)
			if c.want == "" {
				require.NoError(t, err)
			} else {
				require.ErrorContains(t, err, c.want)
			}
		})
	}
}

func TestReportTakesMedians(t *testing.T) {
	get := load{"get", 1}
	var out strings.Builder
	require.NoError(t, report(&out, program{loads: []load{get}}, map[build][]rates{
		plain: {{get: 90}, {get: 10}, {get: 20}},
		l5:    {{get: 50}, {get: 60}, {get: 5}},
	}))
	_, row, _ := strings.Cut(out.String(), "\n")
	require.Equal(t, []string{"get", "1", "20", "10-90", "50", "5-60", "0.56x"}, strings.Fields(row)) // the first round's ratio
}
