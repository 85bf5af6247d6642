//go:build !linux

package nettest

import (
	"runtime"
	"syscall"
	"testing"
)

func requireLinux(t *testing.T) {
	if runtime.GOOS != "linux" { // always, but what follows a call is not dead code
		t.Skip("this check makes Linux system calls")
	}
}

func childAttributes() *syscall.SysProcAttr { return nil }

func (*child) suspend(*testing.T) (resume func()) { return nil }

func leaveOneDescriptor(t *testing.T) { requireLinux(t) }
