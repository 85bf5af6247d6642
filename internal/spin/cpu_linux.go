package spin

import "syscall"

// yieldCPU lets another thread have this CPU, if one waits for it.
func yieldCPU() { _, _, _ = syscall.RawSyscall(syscall.SYS_SCHED_YIELD, 0, 0, 0) }
