package nettest

import (
	"errors"
	"net"
	"os"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// A liveness is what a connection pool concludes from a descriptor.
type liveness string

const (
	looksIdle     liveness = "idle"
	looksReadable liveness = "readable"
	looksClosed   liveness = "closed"
)

// A probe tries to get one byte from a descriptor, without waiting.
type probe func(fd int, p []byte) (int, error)

// peekProbe is go-redis's way. It leaves the byte in place.
func peekProbe(fd int, p []byte) (int, error) {
	n, _, err := unix.Recvfrom(fd, p, unix.MSG_PEEK|unix.MSG_DONTWAIT)
	return n, err
}

// readProbe is go-sql-driver/mysql's way. It takes the byte, and counts on the
// descriptor being non-blocking.
func readProbe(fd int, p []byte) (int, error) {
	return unix.Read(fd, p)
}

func (try probe) look(t *testing.T, c net.Conn) liveness {
	t.Helper()
	var seen liveness
	must(t, "RawConn.Read", rawConn(t, c).Read(func(fd uintptr) bool {
		switch n, err := try(int(fd), make([]byte, 1)); {
		case errors.Is(err, unix.EAGAIN):
			seen = looksIdle
		case err == nil && n > 0:
			seen = looksReadable
		case err == nil, errors.Is(err, unix.ECONNRESET):
			seen = looksClosed
		default:
			seen = liveness("broken: " + err.Error())
		}
		return true
	}))
	return seen
}

func (try probe) want(t *testing.T, c net.Conn, want liveness) {
	t.Helper()
	if seen := try.look(t, c); seen != want {
		t.Fatalf("the descriptor looks %q, want %q", seen, want)
	}
}

// await lets the descriptor look idle until the peer's action has arrived.
func (try probe) await(t *testing.T, c net.Conn, want liveness) {
	t.Helper()
	eventually(t, "the descriptor to look "+string(want), func() bool {
		seen := try.look(t, c)
		if seen != want && seen != looksIdle {
			t.Fatalf("the descriptor looks %q, want %q", seen, want)
		}
		return seen == want
	})
}

func testRawPeek(t *testing.T, a, b net.Conn) {
	peek := probe(peekProbe)
	for range 2 {
		peek.want(t, a, looksIdle)
		send(t, b, note)
		peek.await(t, a, looksReadable)
		receive(t, a, note[:1])
		peek.want(t, a, looksReadable)
		receive(t, a, note[1:])
	}
	peek.want(t, a, looksIdle)

	send(t, b, note)
	must(t, "Close", b.Close())
	peek.await(t, a, looksReadable)
	receive(t, a, note)
	peek.await(t, a, looksClosed)
	wantEOF(t, a)
}

func testRawRead(t *testing.T, a, b net.Conn) {
	read := probe(readProbe)
	for range 2 {
		read.want(t, a, looksIdle)
		exchange(t, a, b)
	}
	must(t, "Close", a.Close())
	read.await(t, b, looksClosed)
}

// testRawReadData stands alone because the probe eats a byte, after which a
// pool discards the connection.
func testRawReadData(t *testing.T, a, b net.Conn) {
	send(t, b, note)
	probe(readProbe).await(t, a, looksReadable)
}

func rawConn(t *testing.T, c net.Conn) syscall.RawConn {
	t.Helper()
	raw, err := extended(t, c).SyscallConn()
	must(t, "SyscallConn", err)
	return raw
}

// control runs f, which is named by what, on c's descriptor.
func control(t *testing.T, c syscall.Conn, what string, f func(fd int) error) {
	t.Helper()
	raw, err := c.SyscallConn()
	must(t, "SyscallConn", err)
	must(t, "RawConn.Control", raw.Control(func(fd uintptr) { err = f(int(fd)) }))
	must(t, what, err)
}

func socketOption(t *testing.T, c syscall.Conn, option int) (value int) {
	t.Helper()
	control(t, c, "getsockopt", func(fd int) (err error) {
		value, err = unix.GetsockoptInt(fd, unix.SOL_SOCKET, option)
		return err
	})
	return value
}

// duplicate returns a second descriptor of c's socket.
func duplicate(t *testing.T, c net.Conn) (f *os.File) {
	t.Helper()
	control(t, extended(t, c), "dup", func(fd int) (err error) {
		fd, err = unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
		f = os.NewFile(uintptr(fd), "duplicate")
		return err
	})
	own(t, f)
	return f
}

func writeInControl(t *testing.T, c net.Conn, p []byte) {
	t.Helper()
	control(t, extended(t, c), "write", func(fd int) error {
		_, err := unix.Write(fd, p)
		return err
	})
}

func testRawControl(t *testing.T, a, b net.Conn) {
	// grpc-go goes on to use TCP's own options, so no other socket will do.
	if got := socketOption(t, extended(t, a), unix.SO_PROTOCOL); got != unix.IPPROTO_TCP && got != unix.IPPROTO_MPTCP {
		t.Fatalf("SO_PROTOCOL is %d, want a TCP socket", got)
	}
	exchange(t, a, b)
}

func wantListeningSocket(t *testing.T, ln syscall.Conn) {
	t.Helper()
	if socketOption(t, ln, unix.SO_ACCEPTCONN) != 1 {
		t.Fatal("SyscallConn gives a socket that is not listening")
	}
}
