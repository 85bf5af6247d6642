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

	"github.com/l5net/l5/internal/sys/child"
)

const childRole = "child"

// None stands for no argument or no result.
type None struct{}

// Serve answers the parent's calls of receiver's methods, by package rpc and as
// the service "Agent". The process exits when the parent goes.
func Serve[T any](receiver *T) {
	server := rpc.NewServer()
	if err := server.RegisterName("Agent", receiver); err != nil {
		panic(err)
	}
	server.ServeConn(child.Parent{})
}

// ServeIfChild calls Serve in a process from StartChild. Call it first in TestMain.
func ServeIfChild[T any](receiver *T) {
	if roleVariable.Role() == childRole {
		Serve(receiver)
		os.Exit(0)
	}
}

// A Child is a process that runs the methods that a test calls. It dies with the
// test, which fails if it wrote to its standard error, as on a panic or a race.
type Child struct {
	// Kill sends SIGKILL, and waits until the process is gone.
	Kill func()

	// Abort is Kill with SIGABRT. The stacks that the child prints are no failure.
	Abort func()

	tb       testing.TB
	process  *child.Process
	client   *rpc.Client
	patience time.Duration // for one call
}

// StartChild starts a child that has an empty environment, and files from
// descriptor 3 on. It runs the methods of the type given to ServeIfChild.
func StartChild(tb testing.TB, files ...*os.File) *Child {
	tb.Helper()
	cmd := roleVariable.Command(childRole)
	cmd.Env, cmd.ExtraFiles = []string{roleVariable.Entry(childRole)}, files
	c, err := startChild(tb, cmd, 2*Patience) // the child's own waits end first
	require.NoError(tb, err)
	return c
}

func startChild(tb testing.TB, cmd *exec.Cmd, patience time.Duration) (*Child, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	p, err := child.Start(cmd)
	if err != nil {
		return nil, err
	}
	c := &Child{tb: tb, process: p, client: rpc.NewClient(p), patience: patience}
	kill := func() {
		gone := errors.Is(p.Signal(os.Kill), os.ErrProcessDone)
		if err := p.Close(); err != nil && (gone || cmd.ProcessState.Exited()) {
			tb.Errorf("child %d had ended already: %v", p.PID(), err)
		}
		assert.Empty(tb, stderr.String(), "the child's standard error")
	}
	abort := func() {
		assert.NoError(tb, p.Signal(syscall.SIGABRT))
		_ = p.Wait() // the end of its input would make it exit first
		_ = p.Close()
	}
	var end sync.Once
	c.Kill, c.Abort = func() { end.Do(kill) }, func() { end.Do(abort) }
	tb.Cleanup(c.Kill)
	return c, nil
}

// PID returns the child's process id.
func (c *Child) PID() int { return c.process.PID() }

// Stop returns once SIGSTOP has stopped the child.
func (c *Child) Stop() { require.NoError(c.tb, c.process.Stop()) }

// Continue undoes Stop.
func (c *Child) Continue() { require.NoError(c.tb, c.process.Continue()) }

// Begin starts one of the child's methods, and returns the function that waits
// for it to succeed.
func Begin[Result, Argument any](c *Child, method string, arg Argument) func() Result {
	var r Result
	call := c.client.Go("Agent."+method, arg, &r, nil)
	return func() Result {
		c.tb.Helper()
		select {
		case <-call.Done:
			require.NoError(c.tb, call.Error, method)
		case <-time.After(c.patience):
			_ = c.process.Signal(syscall.SIGQUIT) // prints its stacks
			_ = c.process.Continue()
			_ = c.process.Wait()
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
