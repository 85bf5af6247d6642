package stream

import (
	"io"
	"syscall"

	"golang.org/x/sys/unix"
)

// A sourcePosition is where a copy's source stood when the copy began.
//
// TCP sends a file with sendfile, which takes from it only what it delivers, so
// a copy that fails can be resumed. Our copies read ahead, and then seek back.
// Like sendfile, that serves any reader with a descriptor that can seek.
type sourcePosition struct {
	file    syscall.RawConn // nil if the source is no such reader
	offset  int64
	limited *io.LimitedReader // may be nil
	limit   int64
}

func positionOf(r io.Reader) (p sourcePosition) {
	if p.limited, _ = r.(*io.LimitedReader); p.limited != nil {
		r, p.limit = p.limited.R, p.limited.N
	}
	source, ok := r.(syscall.Conn)
	if !ok {
		return sourcePosition{}
	}
	raw, err := source.SyscallConn()
	if _, ours := raw.(rawConn); ours || err != nil {
		return sourcePosition{}
	}
	if raw.Control(func(fd uintptr) { p.offset, err = unix.Seek(int(fd), 0, io.SeekCurrent) }) != nil || err != nil {
		return sourcePosition{}
	}
	p.file = raw
	return p
}

// resumeAfter leaves the source as if exactly n bytes had been read from it.
func (p sourcePosition) resumeAfter(n int64) {
	if p.file == nil {
		return
	}
	_ = p.file.Control(func(fd uintptr) { _, _ = unix.Seek(int(fd), p.offset+n, io.SeekStart) })
	if p.limited != nil {
		p.limited.N = p.limit - n
	}
}
