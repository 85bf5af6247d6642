package bench

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"

	"github.com/l5net/l5/internal/sys/child"
)

const roleVariable child.RoleVariable = "L5_BENCH_ROLE"

// RunIfChild makes a process that this package started play its role and exit.
// It does nothing in any other. Call it first in main or TestMain.
func RunIfChild() {
	var err error
	switch roleVariable.Role() {
	case "server":
		err = serveParent()
	case "client":
		err = clientForParent()
	case "first-dial":
		err = firstDialForParent()
	case "busy":
		err = burnForParent()
	default:
		return
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "l5 bench:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

// A process is a child that exchanges JSON with this one.
type process struct {
	*child.Process
	replies *json.Decoder
}

func startProcess(role string) (*process, error) {
	cmd := roleVariable.Command(role)
	cmd.Stderr = os.Stderr
	p, err := child.Start(cmd)
	if err != nil {
		return nil, err
	}
	return &process{p, json.NewDecoder(p)}, nil
}

func serveParent() error {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	go Serve(ln) //nolint:errcheck // the parent notices a server that has failed
	if err := json.NewEncoder(child.Parent{}).Encode(ln.Addr().String()); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, child.Parent{})
	return err
}

// Spawn starts a server process, which ends with the Server's Close.
func Spawn() (*Server, error) {
	p, err := startProcess("server")
	if err != nil {
		return nil, err
	}
	var address string
	var s *Server
	if err = p.replies.Decode(&address); err == nil {
		s, err = Connect(address)
	}
	if err != nil {
		_ = p.Close() // it has said why
		return nil, fmt.Errorf("starting the server process: %w", err)
	}
	s.process = p
	return s, nil
}
