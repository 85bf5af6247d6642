package child

import (
	"os"
	"os/exec"
	"runtime"
)

// Run is cmd.Run for a process that must die with this one. It starts cmd from
// the caller's thread.
func Run(cmd *exec.Cmd) error { return run(cmd, func(error) {}) }

func run(cmd *exec.Cmd, started func(error)) error {
	// Linux sends the parent-death signal when the starting thread ends, so no
	// other goroutine may get the chance to end this one.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	dieWithParent(cmd)
	err := cmd.Start()
	if started(err); err != nil {
		return err
	}
	return cmd.Wait()
}

// A Process is the parent's handle on a child. Write goes to the child's standard
// input, and Read takes from its standard output, even after it has ended.
type Process struct {
	process *os.Process
	in, out *os.File
	ended   chan struct{}
	err     error // valid once ended is closed
}

// Start starts cmd, which may be any program. If cmd.Stderr is nil, the child's
// standard error joins its output. The caller must call Close or Kill.
func Start(cmd *exec.Cmd) (*Process, error) {
	stdin, in, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	out, stdout, err := os.Pipe()
	if err != nil {
		in.Close()
		return nil, err
	}
	defer stdout.Close()
	if cmd.Stdin, cmd.Stdout = stdin, stdout; cmd.Stderr == nil {
		cmd.Stderr = stdout
	}

	p := &Process{in: in, out: out, ended: make(chan struct{})}
	started := make(chan error)
	go func() {
		defer close(p.ended)
		p.err = run(cmd, func(err error) { started <- err })
	}()
	if <-started != nil {
		return nil, p.Close()
	}
	p.process = cmd.Process
	return p, nil
}

func (p *Process) Read(b []byte) (int, error)  { return p.out.Read(b) }
func (p *Process) Write(b []byte) (int, error) { return p.in.Write(b) }

// PID returns the child's process id.
func (p *Process) PID() int { return p.process.Pid }

// Signal sends a signal, and does not wait for its effect.
func (p *Process) Signal(s os.Signal) error { return p.process.Signal(s) }

// Wait waits until the child is gone, and returns what [exec.Cmd.Wait] does. Any
// number of goroutines may call it.
func (p *Process) Wait() error {
	<-p.ended
	return p.err
}

// Close ends the child's input, waits as Wait does, and drops any unread output.
func (p *Process) Close() error {
	p.in.Close()
	defer p.out.Close()
	return p.Wait()
}

// Kill kills the child, if it is still there, and then closes p.
func (p *Process) Kill() {
	_ = p.Signal(os.Kill)
	_ = p.Close()
}
