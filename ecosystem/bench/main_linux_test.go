package main

import (
	"os"
	"testing"

	"github.com/l5net/l5/internal/cli/bench"
)

func TestMain(m *testing.M) {
	addWorkloads()
	bench.RunIfChild()
	os.Exit(m.Run())
}

// A run on shm fails unless its connections are upgraded and its bytes right.
func TestWorkloadsRunOnSharedMemory(t *testing.T) {
	server, err := bench.Spawn()
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	for _, workload := range []string{"grpc", "fasthttp"} {
		r, err := server.Run(bench.Spec{Workload: workload, Transport: "shm", Size: 100_000, Conns: 2, Messages: 50})
		if err != nil || r.Done != 100 {
			t.Errorf("%s: %d messages, %v", workload, r.Done, err)
		}
	}
}
