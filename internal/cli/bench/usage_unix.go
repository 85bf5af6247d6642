//go:build unix

package bench

import (
	"syscall"
	"time"
)

func usedCPU() CPU {
	var u syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &u) // it fails only for bad arguments
	return CPU{time.Duration(u.Utime.Nano()), time.Duration(u.Stime.Nano())}
}
