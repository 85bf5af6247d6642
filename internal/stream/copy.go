package stream

import (
	"cmp"
	"io"
	"net"
	"runtime"
	"sync"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/nethook"
)

const copySize = 64 << 10

var copyBuffers = sync.Pool{New: func() any { return new([copySize]byte) }}

// ReadFrom implements io.ReaderFrom.
func (c *Conn) ReadFrom(r io.Reader) (n int64, err error) {
	handled := false
	var start sourcePosition
	source, _ := r.(net.Conn)
	if from, ok := nethook.Carrier(source).(*Conn); ok {
		n, handled, err = from.drainTo(c)
	} else {
		start = positionOf(r)
		n, handled, err = c.fillFrom(r)
	}
	if !handled {
		n, err = buffered(queuer{c}, r, n)
	}
	if n > 0 {
		err = cmp.Or(err, c.confirm())
	}
	if err != nil {
		start.resumeAfter(n)
	}
	return n, c.copyError("readfrom", err)
}

// A queuer is a Conn whose writes leave the wait for the peer's device to confirm.
type queuer struct{ c *Conn }

func (q queuer) Write(p []byte) (int, error) { return q.c.write(p, true) }

// confirm makes a copy's one wait for the peer's device.
func (c *Conn) confirm() error {
	defer runtime.KeepAlive(c)
	s := c.s
	q, waits := s.link.(link.Queuer)
	if !waits {
		return nil
	}
	s.wr.mu.Lock()
	defer s.wr.mu.Unlock()
	if s.open() != nil { // Close has made that wait
		return nil
	}
	halted, err := s.awaitDevice(q.TryConfirm())
	if halted && s.wr.stop.Load()&(closed|shut) == 0 { // else the bytes are ahead of the end of the stream
		err = s.wr.check()
	}
	if err != nil {
		return s.opError("write", err)
	}
	return nil
}

// WriteTo implements io.WriterTo.
func (c *Conn) WriteTo(w io.Writer) (int64, error) {
	n, handled, err := c.drainTo(w)
	if !handled {
		n, err = buffered(w, struct{ io.Reader }{c}, n)
	}
	return n, c.copyError("writeto", err)
}

func (c *Conn) copyError(op string, err error) error {
	if err != nil && err != io.EOF { //nolint:errorlint // as package net does
		return c.s.opError(op, err)
	}
	return err
}

// buffered copies through private memory, and holds no lock while the caller's
// reader or writer runs: Close never waits for those. Callers hide their own
// ReadFrom or WriteTo, which would lead back here, but not the other party's.
// The total includes the bytes that were copied before.
func buffered(w io.Writer, r io.Reader, before int64) (total int64, err error) {
	buf, _ := copyBuffers.Get().(*[copySize]byte)
	defer copyBuffers.Put(buf)
	n, err := io.CopyBuffer(w, r, buf[:])
	return before + n, err
}
