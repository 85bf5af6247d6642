package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// checkDuration is how long a load runs when its rate is not wanted.
const checkDuration = 100 * time.Millisecond

// A pair is a program with a build chosen for each end.
type pair struct {
	program        program
	server, client build
}

func (p pair) String() string { return fmt.Sprintf("%s server, %s client", p.server, p.client) }

func (p pair) transport() string {
	if p.server == l5 && p.client == l5 {
		return "shm"
	}
	return "tcp"
}

// rates holds the calls per second under each load.
type rates map[load]float64

// trial runs one client against a server, and then against its successor, where
// it takes the rates. The client checks the data.
func (p pair) trial(duration time.Duration) (rates, error) {
	s, err := newSite()
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(s.dir)
	first, err := p.startServer(s)
	if err != nil {
		return nil, err
	}
	defer first.Kill()
	client, err := start("done:", p.client.client(p.program), s.addr.String())
	if err != nil {
		return nil, err
	}
	defer client.Kill()
	if _, err := p.runLoads(client, checkDuration); err != nil {
		return nil, errors.Join(err, first.fail("was its server"))
	}

	if err := first.stop(); err != nil {
		return nil, err
	}
	second, err := p.startServer(s)
	if err != nil {
		return nil, err
	}
	defer second.Kill()
	var r rates
	if _, err = client.ask("resume", 0); err == nil {
		r, err = p.runLoads(client, duration)
	}
	if err != nil {
		return nil, errors.Join(err, second.fail("was its server, after a restart"))
	}

	if err := errors.Join(client.stop(), second.stop()); err != nil {
		return nil, err
	}
	return r, p.checkTransports(client.output, first.output, second.output)
}

func (p pair) startServer(s site) (*process, error) {
	server, err := start(p.program.ready, p.server.server(p.program), p.program.serverArgs(s)...)
	if err != nil {
		return nil, err
	}
	_, err = server.await(patience)
	return server, err
}

func (p pair) runLoads(client *process, duration time.Duration) (rates, error) {
	r := rates{}
	for _, l := range p.program.loads {
		answer, err := client.ask(fmt.Sprintf("%s %d %d", l.call, l.callers, duration), duration)
		if err != nil {
			return nil, err
		}
		if r[l], err = strconv.ParseFloat(strings.TrimSpace(answer), 64); err != nil {
			return nil, err
		}
	}
	return r, nil
}
