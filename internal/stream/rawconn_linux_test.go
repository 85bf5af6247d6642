package stream

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/link"
)

// What peek returns in place of bytes.
const (
	idle  = "(idle)"
	ended = "(ended)"
	reset = "connection reset by peer"
)

func raw(t *testing.T, c *Conn) syscall.RawConn {
	r, err := c.SyscallConn()
	require.NoError(t, err)
	return r
}

func peek(t *testing.T, c *Conn) (seen string) {
	require.NoError(t, raw(t, c).Read(func(fd uintptr) bool {
		buf := make([]byte, 64)
		switch n, _, err := unix.Recvfrom(int(fd), buf, unix.MSG_PEEK); {
		case errors.Is(err, unix.EAGAIN):
			seen = idle
		case err != nil:
			seen = err.Error()
		case n == 0:
			seen = ended
		default:
			seen = string(buf[:n])
		}
		return true
	}))
	return seen
}

func TestRawReadShowsTheStreamAndLosesNothing(t *testing.T) {
	c, l := newConn(t)
	require.Equal(t, idle, peek(t, c))
	l.in.WriteString("abc")
	require.Equal(t, "abc", peek(t, c))
	l.in.WriteString("def")
	require.Equal(t, "abcdef", peek(t, c))

	require.NoError(t, raw(t, c).Read(func(fd uintptr) bool {
		n, _ := unix.Read(int(fd), make([]byte, 2))
		return n == 2
	}))
	l.in.WriteString("g")
	l.end = io.EOF
	rest, err := io.ReadAll(c)
	require.NoError(t, err)
	require.Equal(t, "cdefg", string(rest))
	require.Equal(t, ended, peek(t, c))
}

func TestRawReadShowsEveryEnd(t *testing.T) {
	for name, c := range map[string]struct {
		end  func(*Conn, *fakeLink)
		seen string
		read error
	}{
		"death":     {func(_ *Conn, l *fakeLink) { l.die() }, ended, io.EOF},
		"reset":     {func(_ *Conn, l *fakeLink) { l.end = link.ErrReset }, reset, io.EOF}, // reported once, as on TCP
		"loss":      {func(_ *Conn, l *fakeLink) { l.end = link.ErrLost }, reset, syscall.ECONNRESET},
		"fault":     {func(_ *Conn, l *fakeLink) { l.end = link.ErrCorrupt }, reset, link.ErrCorrupt},
		"CloseRead": {func(c *Conn, _ *fakeLink) { _ = c.CloseRead() }, ended, io.EOF},
	} {
		t.Run(name, func(t *testing.T) {
			conn, l := newConn(t)
			c.end(conn, l)
			require.Equal(t, c.seen, peek(t, conn))
			_, err := conn.Read(make([]byte, 1))
			require.ErrorIs(t, err, c.read)
		})
	}
}

func TestARawReadThatDoesNotLookLeavesAReset(t *testing.T) {
	c, l := newConn(t)
	l.end = link.ErrReset
	require.NoError(t, raw(t, c).Read(func(uintptr) bool { return true }))
	_, err := c.Read(make([]byte, 1))
	require.ErrorIs(t, err, syscall.ECONNRESET)
}

func TestARawPeekSeesMoreThanTheFirstView(t *testing.T) {
	c, l := newConn(t)
	buf := make([]byte, firstView+1)
	l.in.Write(buf)
	require.NoError(t, raw(t, c).Read(func(fd uintptr) bool {
		n, _, _ := unix.Recvfrom(int(fd), buf, unix.MSG_PEEK)
		return n == len(buf)
	}))
}

func TestAStandInTakesNoMoreThanTheRoom(t *testing.T) {
	for _, room := range []int{0, link.MinRoom, link.MinRoom + 1, 13_000, 100_000, 4 << 20} {
		for _, size := range []int{1, 700, 2240, 5000, 64 << 10, 8 << 20} {
			p, total := make([]byte, size), 0
			written, err := showOutgoing(room, false, func(fd uintptr) {
				for {
					n, err := unix.Write(int(fd), p)
					if err != nil {
						require.ErrorIs(t, err, unix.EAGAIN)
						return
					}
					total += n
				}
			})
			require.NoError(t, err)
			require.Equal(t, total, len(written))
			require.LessOrEqual(t, total, room, "writes of %d bytes", size)
			require.Equal(t, room > 0, total > 0)
		}
	}
}

func TestRawBytesPastTheRoomAreSentOrBreakTheConnection(t *testing.T) {
	for _, interrupted := range []bool{false, true} {
		c, l := newConn(t)
		r := raw(t, c)
		write := start(func() error {
			return r.Write(func(fd uintptr) bool {
				_, _ = unix.Write(int(fd), []byte("accepted"))
				l.quietly(func() { l.full = true })
				return true
			})
		})
		await(t, l.sleeping)
		if !interrupted {
			l.change(func() { l.full = false })
			require.NoError(t, await(t, write))
			require.Equal(t, "accepted", l.out.String())
			continue
		}
		require.NoError(t, c.SetWriteDeadline(time.Now()))
		require.ErrorIs(t, await(t, write), os.ErrDeadlineExceeded)
		require.ErrorIs(t, c.CloseWrite(), errCutShort)
		require.NoError(t, c.Close())
		require.True(t, l.aborted)
	}
}

func TestRawBytesOutlastADeadlineThatPassesInTheCallback(t *testing.T) {
	c, l := newConn(t)
	require.NoError(t, raw(t, c).Write(func(fd uintptr) bool {
		_, err := unix.Write(int(fd), []byte("accepted"))
		require.NoError(t, errors.Join(err, c.SetWriteDeadline(time.Now())))
		return true
	}))
	require.Equal(t, "accepted", l.out.String())
}

func TestRawReadWaitsAndTakesMoreThanOneStandIn(t *testing.T) {
	c, l := newConn(t)
	want, r := bytes.Repeat([]byte("0123456"), firstView/4), raw(t, c)
	var got []byte
	read := start(func() error {
		return r.Read(func(fd uintptr) bool {
			buf := make([]byte, 3000)
			n, _ := unix.Read(int(fd), buf)
			got = append(got, buf[:max(n, 0)]...)
			return len(got) == len(want)
		})
	})
	await(t, l.sleeping)
	l.change(func() { l.in.Write(want) })
	require.NoError(t, await(t, read))
	require.Equal(t, want, got)
}

func TestPeekedBytesCountAsUnreadAtClose(t *testing.T) {
	c, l := newConn(t)
	l.in.WriteString("abc")
	require.Equal(t, "abc", peek(t, c))
	require.NoError(t, c.Close())
	require.True(t, l.aborted)
}

func TestRawWriteReachesTheLink(t *testing.T) {
	c, l := newConn(t)
	want := bytes.Repeat([]byte("0123456"), 100_000) // more than a socket holds
	rest := want
	require.NoError(t, raw(t, c).Write(func(fd uintptr) bool {
		n, _ := unix.Write(int(fd), rest)
		rest = rest[max(n, 0):]
		return len(rest) == 0
	}))
	require.True(t, bytes.Equal(want, l.out.Bytes()))
}

func TestRawWriteAfterCloseWrite(t *testing.T) {
	c, _ := newConn(t)
	require.NoError(t, c.CloseWrite())
	require.NoError(t, raw(t, c).Write(func(fd uintptr) bool {
		_, err := unix.Write(int(fd), []byte("x"))
		require.ErrorIs(t, err, syscall.EPIPE)
		return true
	}))
}

func TestRawCallsThatNeverFinishCanBeEnded(t *testing.T) {
	type call func(syscall.RawConn, func(uintptr) bool) error
	for op, call := range map[string]call{"raw-read": syscall.RawConn.Read, "raw-write": syscall.RawConn.Write} {
		for want, end := range map[error]func(*Conn) error{
			os.ErrDeadlineExceeded: func(c *Conn) error { return c.SetDeadline(time.Now()) },
			net.ErrClosed:          (*Conn).Close,
		} {
			for _, waiting := range []string{"", "abc"} {
				c, l := newConn(t)
				l.in.WriteString(waiting)
				r, called := raw(t, c), make(chan error, 1)
				done := start(func() error {
					return call(r, func(uintptr) bool {
						select {
						case called <- nil:
						default:
						}
						return false
					})
				})
				require.NoError(t, await(t, called))
				require.NoError(t, end(c))
				var opErr *net.OpError
				require.ErrorAs(t, await(t, done), &opErr)
				require.Equal(t, op, opErr.Op)
				require.ErrorIs(t, opErr, want)
			}
		}
	}
}

func TestOnlyControlGetsTheBootstrapSocket(t *testing.T) {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer ln.Close()
	tcp, err := net.Dial("tcp", ln.Addr().String())
	require.NoError(t, err)
	c, l := newConnOver(t, tcp)

	var domains []int
	note := func(fd uintptr) bool {
		domain, _ := unix.GetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_DOMAIN)
		domains = append(domains, domain)
		return true
	}
	require.NoError(t, raw(t, c).Control(func(fd uintptr) { note(fd) }))
	require.NoError(t, raw(t, c).Read(note))
	l.in.WriteString("x")
	require.NoError(t, raw(t, c).Read(note))
	require.NoError(t, raw(t, c).Write(note))
	require.Equal(t, []int{unix.AF_INET, unix.AF_UNIX, unix.AF_UNIX, unix.AF_UNIX}, domains)
}
