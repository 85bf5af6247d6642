//go:build !linux

package child

import (
	"errors"
	"os/exec"
)

func dieWithParent(*exec.Cmd) {}

// Stop works only on Linux.
func (*Process) Stop() error { return errors.ErrUnsupported }

// Continue works only on Linux.
func (*Process) Continue() error { return errors.ErrUnsupported }
