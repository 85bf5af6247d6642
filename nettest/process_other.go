//go:build !linux

package nettest

import "testing"

// It is a variable so that linters do not take what follows a call for dead code.
var requireLinux = func(t *testing.T) { t.Skip("this check makes Linux system calls") }

func leaveOneDescriptor(t *testing.T) { requireLinux(t) }
