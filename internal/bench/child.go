package bench

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
)

const roleVariable = "L5_BENCH_ROLE"

// ServeIfChild turns a process that Spawn started into its server, and does
// nothing in any other. Call it first in main or TestMain.
func ServeIfChild() {
	if os.Getenv(roleVariable) != "server" {
		return
	}
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println(ln.Addr())
	go Serve(ln)                         //nolint:errcheck // the parent notices a server that has failed
	_, _ = io.Copy(io.Discard, os.Stdin) // ends when the parent does
	os.Exit(0)
}

// A Child is a server process that runs this same program.
type Child struct {
	*Server
	cmd   *exec.Cmd
	stdin io.Closer
}

// Spawn starts a server process and connects to it.
func Spawn() (*Child, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	c := &Child{cmd: exec.Command(self)}
	c.cmd.Env = append(os.Environ(), roleVariable+"=server")
	c.cmd.Stderr = os.Stderr
	if c.stdin, err = c.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	stdout, err := c.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := c.cmd.Start(); err != nil {
		return nil, err
	}
	address, err := bufio.NewReader(stdout).ReadString('\n')
	if err == nil {
		c.Server, err = Connect(strings.TrimSpace(address))
	}
	if err != nil {
		c.Close()
		return nil, fmt.Errorf("starting the server process: %w", err)
	}
	return c, nil
}

// PID returns the server's process id.
func (c *Child) PID() int { return c.cmd.Process.Pid }

// Close ends the process.
func (c *Child) Close() error {
	if c.Server != nil {
		c.Server.Close()
	}
	c.stdin.Close()
	return c.cmd.Wait()
}
