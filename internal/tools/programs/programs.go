package main

import (
	"fmt"
	"slices"
)

// A program is a server and its client. The module ecosystem/programs/NAME pins
// both, and its main package is the client.
type program struct {
	name        string
	server      string // a main package
	serverArgs  func(site) []string
	ready       string // what the server logs once it serves
	connections int    // how many the client keeps
	loads       []load
}

// A load is a call that the client knows, and how many goroutines repeat it.
type load struct {
	call    string
	callers int
}

var programs = []program{{
	name:   "nats",
	server: "github.com/nats-io/nats-server/v2",
	serverArgs: func(s site) []string {
		return []string{"--addr", s.addr.Addr().String(), "--port", fmt.Sprint(s.addr.Port())}
	},
	ready:       "Server is ready",
	connections: 2,
	loads:       []load{{"request", 1}, {"request", 32}},
}, {
	name:   "etcd",
	server: "go.etcd.io/etcd/server/v3",
	serverArgs: func(s site) []string {
		clients, peers := "http://"+s.addr.String(), "http://"+s.peerAddr.String()
		return []string{
			"--listen-client-urls", clients, "--advertise-client-urls", clients,
			"--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers, "--initial-cluster", "default=" + peers,
			"--data-dir", s.dir, "--unsafe-no-fsync", // or the disk would set the rate
		}
	},
	ready:       "serving client traffic",
	connections: 1,
	loads:       []load{{"get", 1}, {"get", 32}, {"put", 1}, {"put", 32}},
}}

func choosePrograms(names []string) ([]program, error) {
	var chosen []program
	for _, name := range names {
		i := slices.IndexFunc(programs, func(p program) bool { return p.name == name })
		if i < 0 {
			return nil, fmt.Errorf("no program is named %q", name)
		}
		chosen = append(chosen, programs[i])
	}
	return chosen, nil
}
