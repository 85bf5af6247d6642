//go:build amd64 || arm64

package faulttest

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// A caller is the thread behind a notice. It may be killed at any time, and then
// nothing that is done to it matters.
type caller notice

// load returns size bytes from where an argument points.
func (c caller) load(arg, size int) []byte {
	b := make([]byte, size)
	_, _ = unix.ProcessVMReadv(int(c.thread), vector(b), []unix.RemoteIovec{{Base: uintptr(c.args[arg]), Len: size}}, 0)
	return b
}

// store writes b at an offset from where an argument points.
func (c caller) store(arg, offset int, b []byte) {
	_, _ = unix.ProcessVMWritev(int(c.thread), vector(b), []unix.RemoteIovec{{Base: uintptr(c.args[arg]) + uintptr(offset), Len: len(b)}}, 0)
}

func vector(b []byte) []unix.Iovec { return []unix.Iovec{{Base: &b[0], Len: uint64(len(b))}} }

// onSocket calls f with a copy of the caller's descriptor, if that is a socket of
// the domain and protocol.
func (c caller) onSocket(descriptor uint64, domain, protocol int, f func(fd int) verdict) verdict {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", c.thread))
	_, rest, _ := strings.Cut(string(status), "Tgid:")
	var pid int
	_, _ = fmt.Sscan(rest, &pid)
	process, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return verdict{}
	}
	defer unix.Close(process)
	fd, err := unix.PidfdGetfd(process, int(descriptor), 0)
	if err != nil {
		return verdict{}
	}
	defer unix.Close(fd)
	has := func(option, want int) bool {
		got, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, option)
		return err == nil && got == want
	}
	if !has(unix.SO_DOMAIN, domain) || !has(unix.SO_PROTOCOL, protocol) {
		return verdict{}
	}
	return f(fd)
}
