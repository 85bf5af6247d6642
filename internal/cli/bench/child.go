package bench

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
)

const roleVariable = "L5_BENCH_ROLE"

// RunIfChild makes a process that this package started play its role and exit.
// It does nothing in any other. Call it first in main or TestMain.
func RunIfChild() {
	var err error
	switch os.Getenv(roleVariable) {
	case "server":
		err = serveParent()
	case "client":
		err = clientForParent()
	default:
		return
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "l5 bench:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

// A child runs this same program, speaks JSON on its standard streams, and
// exits when its input ends.
type child struct {
	cmd   *exec.Cmd
	stdin io.WriteCloser
	said  *json.Decoder
}

func startChild(role string) (*child, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	c := &child{cmd: exec.Command(self)}
	c.cmd.Env = append(os.Environ(), roleVariable+"="+role)
	c.cmd.Stderr = os.Stderr
	if c.stdin, err = c.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	stdout, err := c.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	c.said = json.NewDecoder(stdout)
	return c, c.cmd.Start()
}

func (c *child) stop() error {
	c.stdin.Close()
	return c.cmd.Wait()
}

func serveParent() error {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	go Serve(ln) //nolint:errcheck // the parent notices a server that has failed
	if err := json.NewEncoder(os.Stdout).Encode(ln.Addr().String()); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

// Spawn starts a server process, which ends with the Server's Close.
func Spawn() (*Server, error) {
	c, err := startChild("server")
	if err != nil {
		return nil, err
	}
	var address string
	var s *Server
	if err = c.said.Decode(&address); err == nil {
		s, err = Connect(address)
	}
	if err != nil {
		_ = c.stop() // it has said why
		return nil, fmt.Errorf("starting the server process: %w", err)
	}
	s.process = c
	return s, nil
}
