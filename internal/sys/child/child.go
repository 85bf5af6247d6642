// Package child starts the running program again in a named role, and sees to it
// that the new process does not outlive this one. It serves package nettest, the
// command l5 and the tests. The library itself starts no process.
//
// Parent and child exchange messages, in an encoding of their choice, over the
// child's standard input and output: a [Process] is one end and [Parent] the other.
//
// A child that reads from Parent exits when its input ends. A stopped child can't
// notice that, so on Linux the kernel also kills it when its parent dies.
package child

import (
	"os"
	"os/exec"
)

// A RoleVariable is the environment variable that tells a child its role. Each
// user of this package has its own, so that several can share a binary.
type RoleVariable string

// Role returns this process's role, or "" if it was given none.
func (v RoleVariable) Role() string { return os.Getenv(string(v)) }

// Entry returns the entry of an environment that gives a process the role.
func (v RoleVariable) Entry(role string) string { return string(v) + "=" + role }

// Command returns a command for [Start] or [Run] that runs this program in the
// role, with this process's environment.
func (v RoleVariable) Command(role string, args ...string) *exec.Cmd {
	self, err := os.Executable()
	return &exec.Cmd{Path: self, Args: append([]string{self}, args...), Env: append(os.Environ(), v.Entry(role)), Err: err}
}

// Parent is the child's end of the connection to its parent.
type Parent struct{}

// Read exits the process at the end of its input, whatever else is under way.
func (Parent) Read(b []byte) (int, error) {
	n, err := os.Stdin.Read(b)
	if err != nil {
		os.Exit(0)
	}
	return n, nil
}

func (Parent) Write(b []byte) (int, error) { return os.Stdout.Write(b) }

// Close ends the child's output.
func (Parent) Close() error { return os.Stdout.Close() }
