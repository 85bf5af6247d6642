package stream

import (
	"io"
	"syscall"

	"golang.org/x/sys/unix"
)

// A bookmark is where a copy's source stood when the copy began.
//
// TCP sends a file with sendfile, which takes from it only what it delivers, so
// a copy that fails can be resumed. Our copies read ahead, and then seek back.
// Like sendfile, that serves any reader with a descriptor that can seek.
type bookmark struct {
	file    syscall.RawConn // nil if the source is no such reader
	offset  int64
	limited *io.LimitedReader // may be nil
	limit   int64
}

func bookmarkOf(r io.Reader) (b bookmark) {
	if b.limited, _ = r.(*io.LimitedReader); b.limited != nil {
		r, b.limit = b.limited.R, b.limited.N
	}
	source, ok := r.(syscall.Conn)
	if !ok {
		return bookmark{}
	}
	raw, err := source.SyscallConn()
	if _, ours := raw.(rawConn); ours || err != nil {
		return bookmark{}
	}
	if raw.Control(func(fd uintptr) { b.offset, err = unix.Seek(int(fd), 0, io.SeekCurrent) }) != nil || err != nil {
		return bookmark{}
	}
	b.file = raw
	return b
}

// resumeAfter leaves the source as if exactly n bytes had been read from it.
func (b bookmark) resumeAfter(n int64) {
	if b.file == nil {
		return
	}
	_ = b.file.Control(func(fd uintptr) { _, _ = unix.Seek(int(fd), b.offset+n, io.SeekStart) })
	if b.limited != nil {
		b.limited.N = b.limit - n
	}
}
