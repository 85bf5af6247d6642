package stream

import (
	"io"
	"sync"
)

const copySize = 64 << 10

var copyBuffers = sync.Pool{New: func() any { return new([copySize]byte) }}

// ReadFrom implements io.ReaderFrom.
func (c *Conn) ReadFrom(r io.Reader) (int64, error) { return c.copy("readfrom", c, r) }

// WriteTo implements io.WriterTo.
func (c *Conn) WriteTo(w io.Writer) (int64, error) { return c.copy("writeto", w, c) }

// copy goes through private memory, and holds no lock while the caller's
// reader or writer runs: Close never waits for those.
func (c *Conn) copy(op string, w io.Writer, r io.Reader) (int64, error) {
	buf, _ := copyBuffers.Get().(*[copySize]byte)
	defer copyBuffers.Put(buf)
	// The wrappers hide ReadFrom and WriteTo, which would lead back here.
	n, err := io.CopyBuffer(struct{ io.Writer }{w}, struct{ io.Reader }{r}, buf[:])
	if err != nil {
		err = c.s.opError(op, err)
	}
	return n, err
}
