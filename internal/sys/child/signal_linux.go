package child

import (
	"errors"
	"os"
	"os/exec"

	"golang.org/x/sys/unix"
)

func dieWithParent(cmd *exec.Cmd) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &unix.SysProcAttr{}
	}
	cmd.SysProcAttr.Pdeathsig = unix.SIGKILL
}

// Stop returns once SIGSTOP has stopped every thread of the child.
func (p *Process) Stop() error {
	if err := p.Signal(unix.SIGSTOP); err != nil {
		return err
	}
	for {
		if err := unix.Waitid(unix.P_PID, p.PID(), &unix.Siginfo{}, unix.WSTOPPED, nil); !errors.Is(err, unix.EINTR) {
			return os.NewSyscallError("waitid", err)
		}
	}
}

// Continue undoes Stop.
func (p *Process) Continue() error { return p.Signal(unix.SIGCONT) }
