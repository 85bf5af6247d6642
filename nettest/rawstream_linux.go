package nettest

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// These checks move whole streams through RawConn.

// startRawRead reads through RawConn until the stream ends, and into got.
func startRawRead(raw syscall.RawConn, got *[]byte) *call {
	return start("RawConn.Read", func() (int, error) {
		var ended error
		buf := make([]byte, 100_000)
		err := raw.Read(func(fd uintptr) bool {
			for {
				n, err := unix.Read(int(fd), buf)
				if n <= 0 {
					ended = err
					return !errors.Is(err, unix.EAGAIN)
				}
				*got = append(*got, buf[:n]...)
			}
		})
		return len(*got), errors.Join(err, ended)
	})
}

// testRawPeekLong waits for a whole message to have come, as a parser may.
func (cfg config) testRawPeekLong(t *testing.T, a, b net.Conn) {
	data := pattern(min(48<<10, cfg.buffering))
	raw, seen := rawConn(t, a), make([]byte, len(data))
	peek := start("RawConn.Read", func() (int, error) {
		return 0, raw.Read(func(fd uintptr) bool {
			n, _ := peekProbe(int(fd), seen)
			return n == len(seen)
		})
	})
	send(t, b, data[:len(data)/2])
	peek.blocked(t)
	send(t, b, data[len(data)/2:])
	peek.succeeds(t)
	wantBytes(t, seen, data)
	receive(t, a, data)
}

func (cfg config) testRawReadStream(t *testing.T, a, b net.Conn) {
	data := pattern(cfg.large())
	var got []byte
	read := startRawRead(rawConn(t, a), &got)
	send(t, b, data)
	must(t, "Close", b.Close())
	read.succeeds(t)
	wantBytes(t, got, data)
}

func testRawReadReset(t *testing.T, a, b net.Conn) {
	unread := leaveUnread(t, b, a)
	must(t, "SetLinger", extended(t, b).SetLinger(0))
	must(t, "Close", b.Close())
	var got []byte
	_, err := startRawRead(rawConn(t, a), &got).wait(t)
	wantCause(t, "read", err, syscall.ECONNRESET)
	wantBytes(t, got, unread)
}

// testRawWriteFills does as pgx does, which writes so as never to block.
func testRawWriteFills(t *testing.T, a, b net.Conn) {
	const size = 64 << 10
	data := pattern(patternPeriod + size)
	wantFills(t, a, b, func(fd, offset int) (int, error) { return unix.Write(fd, data[offset:][:size]) })
}

// testRawSendfileFills puts whole pages into the socket, which its limit lets pass.
func testRawSendfileFills(t *testing.T, a, b net.Conn) {
	const size = 1 << 20
	f := tempFile(t, pattern(patternPeriod+size))
	wantFills(t, a, b, func(fd, offset int) (int, error) { return unix.Sendfile(fd, int(f.Fd()), new(int64(offset)), size) })
}

// wantFills has put write the pattern from offset, until a is full.
func wantFills(t *testing.T, a, b net.Conn, put func(fd, offset int) (int, error)) {
	raw, total := rawConn(t, a), 0
	write := func(wait bool) (n int, err error) {
		rawErr := raw.Write(func(fd uintptr) bool {
			n, err = put(int(fd), total%patternPeriod)
			total += max(n, 0)
			return !wait
		})
		return n, errors.Join(rawErr, err)
	}
	// The peer reads nothing, so a call that waits for it never returns.
	for range 20 {
		_, err := start("RawConn.Write", func() (n int, err error) {
			for err == nil {
				n, err = write(false)
			}
			return n, err
		}).wait(t)
		wantCause(t, "write", err, syscall.EAGAIN)
	}

	waiting := start("RawConn.Write", func() (int, error) { return write(true) }).blocked(t)
	must(t, "SetWriteDeadline", a.SetWriteDeadline(longAgo))
	_, err := waiting.wait(t)
	wantCause(t, waiting.name, err, os.ErrDeadlineExceeded)
	must(t, "SetWriteDeadline", a.SetWriteDeadline(time.Time{}))

	must(t, "CloseWrite", extended(t, a).CloseWrite())
	_, err = write(false)
	wantCause(t, "write after CloseWrite", err, syscall.EPIPE)
	got, err := io.ReadAll(b)
	must(t, "Read", err)
	wantBytes(t, got, pattern(total))
}

func (cfg config) testRawWriteWaits(t *testing.T, a, b net.Conn) {
	data, raw := pattern(cfg.large()), rawConn(t, a)
	write := start("RawConn.Write", func() (done int, err error) {
		rawErr := raw.Write(func(fd uintptr) bool {
			for n := 0; done < len(data); done += n {
				if n, err = unix.Write(int(fd), data[done:]); err != nil {
					return !errors.Is(err, unix.EAGAIN)
				}
			}
			return true
		})
		return done, errors.Join(rawErr, err, a.Close())
	})
	receive(t, b, data)
	wantEOF(t, b)
	write.succeeds(t)
}
