package nettest

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// The standard library has short cuts (sendfile, splice, writev) that go
// straight to a descriptor. These checks want the bytes to reach the peer
// whichever of them it takes.

func startCopy(dst io.Writer, src io.Reader) *call {
	return start("io.Copy", func() (int, error) {
		n, err := io.Copy(dst, src)
		return int(n), err
	})
}

func tempFile(t *testing.T, content []byte) *os.File {
	t.Helper()
	name := filepath.Join(t.TempDir(), "data")
	must(t, "writing a file", os.WriteFile(name, content, 0o600))
	f, err := os.OpenFile(name, os.O_RDWR, 0)
	must(t, "opening a file", err)
	t.Cleanup(func() { f.Close() })
	return f
}

func (cfg config) testCopyFromFile(t *testing.T, a, b net.Conn) {
	data := pattern(cfg.large())
	f := tempFile(t, data)
	// A limited reader, which http.ServeContent uses, takes a path of its own.
	head := len(data) / 3
	copying := startCopy(a, io.LimitReader(f, int64(head)))
	receive(t, b, data[:head])
	wantCount(t, "io.Copy of a part", copying.succeeds(t), head)

	copying = startCopy(a, f)
	receive(t, b, data[head:])
	wantCount(t, "io.Copy of the rest", copying.succeeds(t), len(data)-head)
	exchange(t, a, b)
}

// testResumedCopy repeats a copy after each time-out, as a program does that
// reports its progress. The reader pauses, so that the copy is blocked by then.
func testResumedCopy(t *testing.T, a, b net.Conn) {
	// The embedded file is a source that package net still sends with sendfile.
	type ownType struct{ *os.File }
	data := pattern(patternPeriod)
	f := tempFile(t, nil)
	const size = 1 << 30 // more than any buffer, and mostly a hole
	must(t, "sizing the file", f.Truncate(size))
	limited := &io.LimitedReader{R: f}

	offset := 0
	for _, source := range []io.Reader{f, limited, ownType{f}} {
		// What a resumed copy sends first is what a hole would lack.
		_, err := f.WriteAt(data, int64(offset))
		must(t, "writing the file", err)
		limited.N = size
		must(t, "SetWriteDeadline", a.SetWriteDeadline(time.Time{}))
		copying := startCopy(a, source)
		receive(t, b, data[:1])
		copying.blocked(t)
		must(t, "SetWriteDeadline", a.SetWriteDeadline(longAgo))
		n, err := copying.wait(t)
		wantCause(t, "io.Copy", err, os.ErrDeadlineExceeded)

		at, err := f.Seek(0, io.SeekCurrent)
		must(t, "Seek", err)
		offset += n
		wantCount(t, "the file's offset", int(at), offset)
		if source == limited {
			wantCount(t, "the LimitedReader", int(size-limited.N), n)
		}
		receive(t, b, append(data[1:len(data):len(data)], make([]byte, n)...)[:n-1])
	}
	must(t, "SetWriteDeadline", a.SetWriteDeadline(time.Time{}))
	exchange(t, a, b)
}

func (cfg config) testCopyToFile(t *testing.T, a, b net.Conn) {
	data := pattern(cfg.large())
	f := tempFile(t, nil)
	// The limit hides WriteTo, so the file's ReadFrom gets its turn too.
	head := len(data) / 3
	copying := startCopy(f, io.LimitReader(a, int64(head)))
	send(t, b, data[:head])
	wantCount(t, "io.Copy of a part", copying.succeeds(t), head)

	copying = startCopy(f, a)
	send(t, b, data[head:])
	must(t, "Close", b.Close())
	wantCount(t, "io.Copy of the rest", copying.succeeds(t), len(data)-head)

	got, err := os.ReadFile(f.Name())
	must(t, "reading the file", err)
	wantBytes(t, got, data)
}

func (cfg config) testCopyBetweenConns(t *testing.T, a, b net.Conn) {
	data := pattern(cfg.large())
	echo, write := startCopy(a, a), startWrite(b, data)
	receive(t, b, data)
	write.succeeds(t)
	must(t, "Close", b.Close())
	wantCount(t, "io.Copy", echo.succeeds(t), len(data))
}

func testNetBuffers(t *testing.T, a, b net.Conn) {
	data := pattern(patternPeriod)
	buffers := net.Buffers{data[:1], nil, data[1:4096], data[4096:]}
	write := start("Buffers.WriteTo", func() (int, error) {
		n, err := buffers.WriteTo(a)
		return int(n), err
	})
	receive(t, b, data)
	wantCount(t, write.name, write.succeeds(t), len(data))
}
