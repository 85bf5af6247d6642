package gocmd

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"
)

const usage = `usage: l5 go build|install|run|test [ARGS...]

Runs the go command with the same arguments. Every TCP dial and listen of the
program, its dependencies included, then goes through l5net. No file of the
program changes, and the L5NET_ variables apply when it runs.
Other go commands run as they are.`

// Main runs "l5 go" with the arguments after "go", and returns its exit status.
// release names this build of l5.
func Main(args []string, release string) int {
	if len(args) == 0 || slices.Contains([]string{"-h", "-help", "--help"}, args[0]) {
		fmt.Fprintln(os.Stderr, usage)
		return 2
	}
	err := run(args, release)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok { // go has said why
		if status, _ := exit.Sys().(syscall.WaitStatus); status.Signaled() {
			return 128 + int(status.Signal())
		}
		return exit.ExitCode()
	} else if err != nil {
		notify(err.Error())
		return 1
	}
	return 0
}

func notify(text string) { fmt.Fprintln(os.Stderr, "l5 go:", text) }

func run(args []string, release string) error {
	dir, args := cutChdir(args)
	if dir != "" {
		if err := os.Chdir(dir); err != nil {
			return err
		}
	}
	if len(args) == 0 || !slices.Contains([]string{"build", "install", "run", "test"}, args[0]) {
		if len(args) > 1 && args[0] == "tool" {
			notify(`a tool gets no l5net; for that, use "l5 go run"`)
		}
		return passThrough(exec.Command("go", args...))
	}
	scratch, err := os.MkdirTemp("", "l5go")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	cmd, err := plan(args, release, scratch)
	if err != nil {
		return err
	}
	return passThrough(cmd)
}

// passThrough runs cmd with this process's files and signals.
func passThrough(cmd *exec.Cmd) error {
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	signals := make(chan os.Signal, 1)
	for _, s := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT} {
		if !signal.Ignored(s) { // as under nohup
			signal.Notify(signals, s)
		}
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() {
		for s := range signals {
			_ = cmd.Process.Signal(s)
		}
	}()
	return cmd.Wait()
}
