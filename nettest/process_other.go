//go:build !linux

package nettest

import (
	"syscall"
	"testing"
)

func requireLinux(t *testing.T) { t.Skip("this check makes Linux system calls") }

func childAttributes() *syscall.SysProcAttr { return nil }

func (*child) suspend(t *testing.T) (resume func()) {
	requireLinux(t)
	return nil
}

func leaveOneDescriptor(t *testing.T) { requireLinux(t) }
