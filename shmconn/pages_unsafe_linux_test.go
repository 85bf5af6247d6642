package shmconn

import (
	"bytes"
	"os"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

var pageSize = os.Getpagesize()

// pages returns how many pages of e's rings are in memory, for both ends.
func pages(t *testing.T, e end) (count int) {
	out, in := e.link.slot.Memory()
	for _, mem := range [][]byte{out, in} {
		resident := make([]byte, len(mem)/pageSize)
		_, _, errno := unix.Syscall(unix.SYS_MINCORE,
			uintptr(unsafe.Pointer(&mem[0])), uintptr(len(mem)), uintptr(unsafe.Pointer(&resident[0])))
		require.Zero(t, errno)
		count += len(resident) - bytes.Count(resident, []byte{0})
	}
	return count
}
