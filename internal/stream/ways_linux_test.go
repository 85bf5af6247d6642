package stream_test

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/test/testenv"
)

// These are the steps of TestDifferential that go through ReadFrom, WriteTo or RawConn.

// describeCopy leaves out the layers between, which name TCP's system calls.
func describeCopy(err error) string {
	op, ok := err.(*net.OpError) //nolint:errorlint // it must be at the top
	if !ok {
		return describe(err)
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return fmt.Sprintf("%s: %v", op.Op, err)
}

func memoryFile(t *testing.T, content []byte) *os.File {
	fd, err := unix.MemfdCreate("test", unix.MFD_CLOEXEC)
	require.NoError(t, err)
	f := os.NewFile(uintptr(fd), "file")
	_, err = f.WriteAt(content, 0)
	require.NoError(t, err)
	return f
}

type rawReader struct{ syscall.RawConn }

func (r rawReader) Read(p []byte) (n int, err error) {
	if rawErr := r.RawConn.Read(func(fd uintptr) bool {
		n, err = unix.Read(int(fd), p)
		return !errors.Is(err, unix.EAGAIN)
	}); rawErr != nil {
		return 0, rawErr
	}
	if n == 0 && err == nil {
		err = io.EOF
	}
	return max(n, 0), err
}

func readerOf(c conn, w way) io.Reader {
	if w != rawly {
		return c
	}
	raw, _ := c.SyscallConn()
	return rawReader{raw}
}

// rawWrite writes until the descriptor fails. With wait set, EAGAIN is no failure.
func rawWrite(c conn, p []byte, wait bool) (done int, err error) {
	raw, _ := c.SyscallConn()
	if rawErr := raw.Write(func(fd uintptr) bool {
		for n := 0; done < len(p); done += n {
			if n, err = unix.Write(int(fd), p[done:]); err != nil {
				return !wait || !errors.Is(err, unix.EAGAIN)
			}
		}
		return true
	}); rawErr != nil {
		return done, rawErr
	}
	return done, err
}

// copyFrom sends size bytes of f, and says how many more it took than it sent.
func copyFrom(c conn, f *os.File, size int64, w way) (n int64, result, surplus string) {
	var source io.Reader = f
	limited := &io.LimitedReader{R: f, N: size}
	if w == byLimit {
		source = limited
	}
	n, err := c.ReadFrom(source)
	offset, _ := f.Seek(0, io.SeekCurrent)
	if surplus = fmt.Sprint("the file gave ", offset-n, " more"); w == byLimit {
		surplus += fmt.Sprint(", the limit ", size-limited.N-n)
	}
	return n, describeCopy(err), surplus
}

func send(t *testing.T, c conn, s step, data []byte) string {
	switch s.way {
	case rawly:
		n, err := rawWrite(c, data, true)
		return fmt.Sprint(n, " ", describe(err))
	case byFile, byLimit:
		f := memoryFile(t, data)
		defer f.Close()
		n, result, surplus := copyFrom(c, f, int64(len(data)), s.way)
		if v := s.after[s.end]; v.closed || v.writeExpired {
			surplus = "" // package net then gives up sendfile, and loses a buffer
		}
		return fmt.Sprint(n, " ", result, "; ", surplus)
	}
	n, err := c.Write(data)
	return fmt.Sprint(n, " ", describe(err))
}

// fillAndEmpty writes to a peer that does not read: a file until a deadline, or
// raw bytes until EAGAIN. How much fits differs, but the peer must get just that.
func fillAndEmpty(t *testing.T, c, peer conn, w way) (result string) {
	var want, got []byte
	if w == rawly {
		for err := error(nil); !errors.Is(err, unix.EAGAIN); result = describe(err) {
			var n int
			if n, err = rawWrite(c, noise[:1<<16], false); !errors.Is(err, unix.EAGAIN) {
				require.NoError(t, err)
			}
			want = append(want, noise[:n]...)
		}
	} else {
		const size = 1 << 30
		f := memoryFile(t, noise)
		defer f.Close()
		require.NoError(t, f.Truncate(size))
		got = make([]byte, 1)
		expired := make(chan error, 1)
		go func() {
			_, err := peer.Read(got)
			expired <- errors.Join(err, c.SetWriteDeadline(time.Unix(1, 0)))
		}()
		n, ending, surplus := copyFrom(c, f, size, w)
		require.NoError(t, errors.Join(testenv.Await(t, expired), c.SetWriteDeadline(time.Now().Add(testenv.Patience))))
		want, result = make([]byte, n), ending+"; "+surplus
		copy(want, noise)
	}
	rest := make([]byte, len(want)-len(got))
	_, err := io.ReadFull(peer, rest)
	return fmt.Sprint(result, "; read ", err, ", intact ", bytes.Equal(want, append(got, rest...)))
}

// drainAll is WriteTo. If that comes to wait, a deadline ends it.
func drainAll(t *testing.T, c conn, s step) string {
	f := memoryFile(t, nil)
	defer f.Close()
	var sink io.Writer = f
	if s.way == plainly {
		sink = struct{ io.Writer }{f}
	}
	result := make(chan string, 1)
	go func() {
		n, err := c.WriteTo(sink)
		result <- fmt.Sprint(n, " ", describeCopy(err))
	}()
	if v := s.after[s.end]; v.waits(&s.after[1-s.end]) {
		require.Eventually(t, func() bool {
			info, err := f.Stat()
			return err == nil && info.Size() >= int64(s.size)
		}, testenv.Patience, 100*time.Microsecond)
		require.NoError(t, c.SetReadDeadline(time.Unix(1, 0)))
		defer c.SetReadDeadline(time.Now().Add(testenv.Patience)) //nolint:errcheck // c is open
	}
	line := testenv.Await(t, result)
	got, err := io.ReadAll(io.NewSectionReader(f, 0, 1<<30))
	require.NoError(t, err)
	return fmt.Sprintf("%s; %d %08x", line, len(got), crc32.ChecksumIEEE(got))
}
