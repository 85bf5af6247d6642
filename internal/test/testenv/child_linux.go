package testenv

import (
	"bytes"
	"errors"
	"net/rpc"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

const childVariable = "TESTENV_CHILD"

// A Child is a process that runs the methods of a test's own type, where a
// Peer runs Agent's. It dies with the test, which fails if it wrote to its
// standard error.
type Child struct {
	// Kill sends SIGKILL, and waits until the process is gone.
	Kill func()

	tb     testing.TB
	pid    int
	client *rpc.Client
}

// ServeIfChild serves the methods of receiver and exits, in a process from
// StartChild. Call it first in TestMain.
func ServeIfChild[T any](receiver *T) {
	if os.Getenv(childVariable) == "" {
		return
	}
	server := rpc.NewServer()
	if err := server.RegisterName("Child", receiver); err != nil {
		panic(err)
	}
	server.ServeConn(pipes{os.Stdin, os.Stdout})
	os.Exit(0)
}

// StartChild starts a child, which has files from descriptor 3 on.
func StartChild(tb testing.TB, files ...*os.File) *Child {
	tb.Helper()
	self, err := os.Executable()
	require.NoError(tb, err)
	cmd := exec.Command(self)
	var stderr bytes.Buffer
	cmd.Env, cmd.ExtraFiles, cmd.Stderr = []string{childVariable + "=1"}, files, &stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	in, err := cmd.StdinPipe()
	require.NoError(tb, err)
	out, err := cmd.StdoutPipe()
	require.NoError(tb, err)
	require.NoError(tb, cmd.Start())

	c := &Child{tb: tb, pid: cmd.Process.Pid, client: rpc.NewClient(pipes{out, in})}
	c.Kill = sync.OnceFunc(func() {
		var ended unix.Siginfo
		_ = unix.Waitid(unix.P_PID, c.pid, &ended, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil)
		_ = cmd.Process.Kill()
		if err := cmd.Wait(); err != nil && ended.Signo != 0 {
			tb.Errorf("child %d had ended already: %v", c.pid, err)
		}
		assert.Empty(tb, stderr.String(), "the child's standard error")
	})
	tb.Cleanup(c.Kill)
	return c
}

// PID returns the child's process id.
func (c *Child) PID() int { return c.pid }

// Stop returns once SIGSTOP has stopped the child.
func (c *Child) Stop() {
	require.NoError(c.tb, syscall.Kill(c.pid, syscall.SIGSTOP))
	var err error = unix.EINTR
	for errors.Is(err, unix.EINTR) {
		err = unix.Waitid(unix.P_PID, c.pid, &unix.Siginfo{}, unix.WSTOPPED, nil)
	}
	require.NoError(c.tb, err)
}

// Continue undoes Stop.
func (c *Child) Continue() { require.NoError(c.tb, syscall.Kill(c.pid, syscall.SIGCONT)) }

// Begin starts one of the child's methods, and returns the function that waits
// for it to succeed.
func Begin[Result, Argument any](c *Child, method string, arg Argument) func() Result {
	var r Result
	call := c.client.Go("Child."+method, arg, &r, nil)
	return func() Result {
		c.tb.Helper()
		select {
		case <-call.Done:
			require.NoError(c.tb, call.Error, method)
		case <-time.After(2 * Patience): // the child's own waits end first
			_ = syscall.Kill(c.pid, syscall.SIGQUIT) // prints its stacks
			c.Continue()
			_ = unix.Waitid(unix.P_PID, c.pid, &unix.Siginfo{}, unix.WEXITED|unix.WNOWAIT, nil)
			require.FailNow(c.tb, "the child hangs", method)
		}
		return r
	}
}

// Ask is Begin and its wait.
func Ask[Result, Argument any](c *Child, method string, arg Argument) Result {
	c.tb.Helper()
	return Begin[Result](c, method, arg)()
}
