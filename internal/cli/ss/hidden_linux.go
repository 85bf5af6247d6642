package ss

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// hostPIDNamespace is the inode that the first PID namespace always has.
const hostPIDNamespace = 0xeffffffc

// noteHidden says if there may be processes that /proc does not list.
func (r *Report) noteHidden() {
	target, err := readLink(unix.AT_FDCWD, "/proc/self/ns/pid")
	if inode, _ := inodeIn(target, "pid"); err == nil && inode != hostPIDNamespace {
		r.note(Hidden, "this is not the host's PID namespace, and the processes outside it are not listed: run l5 ss on the host")
	} else if _, err := os.Stat("/proc/self"); err != nil {
		r.note(Hidden, "/proc is not mounted, or is that of another PID namespace")
	}
	if mounts, _ := os.ReadFile("/proc/self/mounts"); hidesProcesses(string(mounts)) && !tracesAll() {
		r.note(Hidden, "/proc is mounted with hidepid, so other users' processes may not be listed: run l5 ss as root")
	}
}

func hidesProcesses(mounts string) (hides bool) {
	for line := range strings.Lines(mounts) {
		if fields := strings.Fields(line); len(fields) > 3 && fields[1] == "/proc" { // the last is on top
			hides = strings.Contains(fields[3], "hidepid=") // the kernel leaves it out when it is off
		}
	}
	return hides
}

// tracesAll reports whether this process has CAP_SYS_PTRACE.
func tracesAll() bool {
	status, _ := os.ReadFile("/proc/self/status")
	_, rest, _ := strings.Cut(string(status), "\nCapEff:\t")
	mask, _, _ := strings.Cut(rest, "\n")
	effective, _ := strconv.ParseUint(mask, 16, 64)
	return effective>>unix.CAP_SYS_PTRACE&1 != 0
}
