package stream

import (
	"cmp"
	"errors"
	"net"
	"os"
	"runtime"

	"github.com/l5net/l5/internal/nethook"
	"github.com/l5net/l5/internal/sys/racesync"
)

// gatherBelow is the size under which a buffer is cheaper to copy twice than to
// hand to the link by itself, which may wake the reader for a part of a message.
const gatherBelow = 16 << 10

// Only a patched package net can get here: its vectored write is private.
func init() {
	nethook.OnWriteBuffers(func(carrier net.Conn, v *net.Buffers) (int64, error) {
		if c, ok := carrier.(*Conn); ok {
			return c.writeBuffers(v)
		}
		return v.WriteTo(carrier)
	})
}

// writeBuffers is one Write of all of v. It leaves in v what it did not write.
func (c *Conn) writeBuffers(v *net.Buffers) (total int64, err error) {
	defer runtime.KeepAlive(c)
	s := c.s
	scratch, _ := copyBuffers.Get().(*[copySize]byte)
	defer copyBuffers.Put(scratch)
	racesync.BeforeSend()
	s.wr.mu.Lock()
	if consume(v, 0); len(*v) == 0 {
		err = s.wr.check()
	}
	for len(*v) > 0 && err == nil {
		var n int
		n, err = s.write(gather(*v, scratch[:0]), true)
		total += int64(n)
		consume(v, n)
	}
	s.wr.mu.Unlock()
	if failed, ok := errors.AsType[*os.SyscallError](err); ok {
		err = os.NewSyscallError("writev", failed.Err)
	}
	if err != nil {
		err = s.opError("writev", err)
	}
	if total > 0 {
		err = cmp.Or(err, c.confirm())
	}
	return total, err
}

// gather returns the start of v's bytes: its first buffer, or several small ones in scratch.
func gather(v net.Buffers, scratch []byte) []byte {
	if len(v) == 1 || len(v[0]) >= gatherBelow {
		return v[0]
	}
	for _, p := range v {
		if len(p) >= gatherBelow || len(scratch)+len(p) > cap(scratch) {
			break
		}
		scratch = append(scratch, p...)
	}
	return scratch
}

// consume drops n bytes from v, and then any empty buffers.
func consume(v *net.Buffers, n int) {
	for len(*v) > 0 {
		if len((*v)[0]) > n {
			(*v)[0] = (*v)[0][n:]
			return
		}
		n -= len((*v)[0])
		(*v)[0], *v = nil, (*v)[1:]
	}
}
