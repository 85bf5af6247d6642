//go:build amd64 || arm64

package faulttest

import (
	"fmt"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// unwatched lists the calls that the runtime cannot lose, and those with no
// way to fail. Every other call is a step.
var unwatched = []uint32{
	unix.SYS_FUTEX, unix.SYS_EPOLL_PWAIT, unix.SYS_NANOSLEEP, unix.SYS_CLOCK_NANOSLEEP, unix.SYS_CLOCK_GETTIME,
	unix.SYS_SCHED_YIELD, unix.SYS_SCHED_GETAFFINITY, unix.SYS_RESTART_SYSCALL, unix.SYS_GETRANDOM,
	unix.SYS_CLONE, unix.SYS_CLONE3, unix.SYS_RSEQ, unix.SYS_SET_ROBUST_LIST, unix.SYS_EXIT, unix.SYS_EXIT_GROUP,
	unix.SYS_RT_SIGACTION, unix.SYS_RT_SIGPROCMASK, unix.SYS_RT_SIGRETURN, unix.SYS_SIGALTSTACK, unix.SYS_TGKILL,
	unix.SYS_BRK, unix.SYS_MPROTECT, unix.SYS_MUNMAP, unix.SYS_PRCTL,
	unix.SYS_GETPID, unix.SYS_GETTID, unix.SYS_GETEUID,
}

const numberAt, argsAt = 0, 16 // in struct seccomp_data

var (
	pass   = unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW}
	notify = unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_USER_NOTIF}
)

func load(at uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: at}
}

func skipUnless(test uint16, k uint32, skip uint8) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_JMP | test, K: k, Jf: skip}
}

// stepFilter returns an agent's seccomp program. Descriptors below firstFD are the
// runtime's and the agent's own.
func stepFilter(firstFD uint32) (program []unix.SockFilter) {
	watchIf := func(call, arg uint32, test uint16, k uint32) {
		program = append(program, skipUnless(unix.BPF_JEQ, call, 4), load(argsAt+8*arg), skipUnless(test, k, 1), notify, pass)
	}

	program = append(program, load(numberAt))
	for _, call := range unwatched {
		program = append(program, skipUnless(unix.BPF_JEQ, call, 1), pass)
	}
	for _, call := range []uint32{unix.SYS_READ, unix.SYS_WRITE, unix.SYS_SENDMSG} {
		watchIf(call, 0, unix.BPF_JGE, firstFD)
	}
	watchIf(unix.SYS_MMAP, 3, unix.BPF_JSET, unix.MAP_SHARED)
	watchIf(unix.SYS_MADVISE, 2, unix.BPF_JEQ, unix.MADV_NOHUGEPAGE)
	return append(program, notify)
}

// installFilter makes this process's calls wait for whoever reads socket, to
// whom it sends the filter's notification descriptor.
func installFilter(socket int, filter func(firstFD uint32) []unix.SockFilter) error {
	firstFD, err := unix.Dup(socket)
	if err != nil {
		return os.NewSyscallError("dup", err)
	}
	_ = unix.Close(firstFD)

	runtime.LockOSThread() // no_new_privs is per thread, until the filter spreads it
	defer runtime.UnlockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return os.NewSyscallError("prctl", err)
	}
	program := filter(uint32(firstFD))
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_TSYNC | unix.SECCOMP_FILTER_FLAG_TSYNC_ESRCH
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags,
		uintptr(unsafe.Pointer(&unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]})))
	if errno != 0 {
		return os.NewSyscallError("seccomp", errno)
	}
	defer unix.Close(int(fd))
	return os.NewSyscallError("sendmsg", unix.Sendmsg(socket, []byte{0}, unix.UnixRights(int(fd)), nil, 0))
}

// A notice is a struct seccomp_notif: a call that waits.
type notice struct {
	id     uint64
	thread uint32
	_      uint32
	call   call
	_      uint32
	_      uint64
	args   [6]uint64
}

// nextNotice returns a call that waits at fd, if there is one.
func nextNotice(fd uintptr) (n notice, ok bool) {
	for {
		// The ioctl blocks, whatever the descriptor's flags.
		ready := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
		if _, err := unix.Poll(ready, 0); err != nil || ready[0].Revents&unix.POLLERR != 0 {
			continue // a signal came
		}
		if ready[0].Revents&unix.POLLIN == 0 {
			return n, false
		}
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, fd, unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&n))); errno == 0 {
			return n, true
		}
	}
}

// A verdict fails a call with errno, or has it return value without running. The
// zero verdict lets it run.
type verdict struct {
	errno unix.Errno
	faked bool
	value int
}

func returns(value int) verdict { return verdict{faked: true, value: value} }

// answer gives the verdict. A call that a signal has interrupted needs none.
func (n notice) answer(fd uintptr, v verdict) {
	response := struct { // struct seccomp_notif_resp
		id    uint64
		value int64
		errno int32
		flags uint32
	}{id: n.id, value: int64(v.value), errno: -int32(v.errno)}
	if v == (verdict{}) {
		response.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	}
	_, _, _ = unix.Syscall(unix.SYS_IOCTL, fd, unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&response)))
}

// A call is a system call's number.
type call int32

// callNames only makes the tests' names readable.
var callNames = map[call]string{
	unix.SYS_ACCEPT4: "accept4", unix.SYS_BIND: "bind", unix.SYS_CLOSE: "close", unix.SYS_CONNECT: "connect",
	unix.SYS_EPOLL_CTL: "epoll_ctl", unix.SYS_FCNTL: "fcntl", unix.SYS_FSTAT: "fstat", unix.SYS_FSTATFS: "fstatfs",
	unix.SYS_FTRUNCATE: "ftruncate", unix.SYS_GETPEERNAME: "getpeername", unix.SYS_GETSOCKNAME: "getsockname",
	unix.SYS_GETSOCKOPT: "getsockopt", unix.SYS_LISTEN: "listen", unix.SYS_MADVISE: "madvise",
	unix.SYS_MEMFD_CREATE: "memfd_create", unix.SYS_MMAP: "mmap", unix.SYS_OPENAT: "openat", unix.SYS_PPOLL: "ppoll",
	unix.SYS_GETRLIMIT: "getrlimit", unix.SYS_READ: "read", unix.SYS_RECVFROM: "recvfrom", unix.SYS_RECVMSG: "recvmsg",
	unix.SYS_SENDMSG: "sendmsg", unix.SYS_SENDTO: "sendto", unix.SYS_SETSOCKOPT: "setsockopt", unix.SYS_SOCKET: "socket",
	unix.SYS_SYSINFO: "sysinfo", unix.SYS_WRITE: "write",
}

func (c call) String() string {
	if name, ok := callNames[c]; ok {
		return name
	}
	return fmt.Sprint("call", int32(c))
}
