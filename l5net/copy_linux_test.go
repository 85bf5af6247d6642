package l5net_test

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/l5net"
)

// cargo is larger than a ring and a socket's buffers, so every copy has to wait.
var cargo = func() []byte {
	b := make([]byte, 9<<20+7)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(b)
	return b
}()

func shmPair(t *testing.T) (a, b net.Conn) {
	ln := testenv.Listen(t, l5net.Listen, "127.0.0.1:0")
	a = testenv.Dial(t, l5net.Dial, ln.Addr().String())
	b = testenv.Accept(t, ln)
	testenv.OnSHM(t, a, b)
	return a, b
}

func tcpPair(t *testing.T) (a, b net.Conn) {
	ln := testenv.Listen(t, net.Listen, "127.0.0.1:0")
	return testenv.Dial(t, net.Dial, ln.Addr().String()), testenv.Accept(t, ln)
}

var pairs = map[string]func(*testing.T) (a, b net.Conn){"shm": shmPair, "tcp": tcpPair}

func copying(to io.Writer, from io.Reader) <-chan error {
	done := make(chan error, 1)
	go func() {
		_, err := io.Copy(to, from)
		done <- err
	}()
	return done
}

func TestCopyBetweenConnections(t *testing.T) {
	for _, kinds := range [][2]string{{"shm", "shm"}, {"shm", "tcp"}, {"tcp", "shm"}} {
		t.Run(kinds[0]+" to "+kinds[1], func(t *testing.T) {
			first, from := pairs[kinds[0]](t)
			to, last := pairs[kinds[1]](t)
			go func() {
				defer first.Close()
				_, err := first.Write(cargo)
				assert.NoError(t, err)
			}()
			go func() {
				defer to.Close()
				n, err := io.Copy(to, from)
				assert.NoError(t, err)
				assert.EqualValues(t, len(cargo), n)
			}()
			got, err := io.ReadAll(last)
			require.NoError(t, err)
			require.True(t, bytes.Equal(cargo, got))
		})
	}
}

func TestCopyBetweenFiles(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "in"), cargo, 0o600))
	in, err := os.Open(filepath.Join(dir, "in"))
	require.NoError(t, err)
	defer in.Close()
	out, err := os.Create(filepath.Join(dir, "out"))
	require.NoError(t, err)
	defer out.Close()

	a, b := shmPair(t)
	received := copying(out, b)
	limited := &io.LimitedReader{R: in, N: 1000}
	n, err := io.Copy(a, limited)
	require.NoError(t, err)
	require.EqualValues(t, 1000, n)
	require.Zero(t, limited.N)
	n, err = io.Copy(a, in)
	require.NoError(t, err)
	require.EqualValues(t, len(cargo)-1000, n)
	a.Close()

	require.NoError(t, testenv.Await(t, received))
	got, err := os.ReadFile(out.Name())
	require.NoError(t, err)
	require.True(t, bytes.Equal(cargo, got))
}

// spy is a caller's own type, with a descriptor that must not be used past it.
type spy struct {
	net.Conn
	syscall.RawConn
	calls int
}

func (s *spy) SyscallConn() (syscall.RawConn, error) { return s.RawConn, nil }
func (s *spy) Read([]byte) (int, error)              { s.calls++; return 0, io.EOF }
func (s *spy) Write(p []byte) (int, error)           { s.calls++; return len(p), nil }

func TestCopyGoesThroughACallersOwnMethods(t *testing.T) {
	tcp, _ := tcpPair(t)
	raw, err := tcp.(*net.TCPConn).SyscallConn()
	require.NoError(t, err)
	s := &spy{Conn: tcp, RawConn: raw}
	a, b := shmPair(t)
	require.NoError(t, testenv.Await(t, copying(a, s)))
	testenv.Say(t, a, "x")
	a.Close()
	require.NoError(t, testenv.Await(t, copying(s, b)))
	require.Equal(t, 2, s.calls)
}

func TestCloseEndsACopyThatWaitsForTheOtherSide(t *testing.T) {
	for kind, pair := range pairs {
		t.Run(kind, func(t *testing.T) {
			first, from := shmPair(t)
			to, last := pair(t)
			copied := copying(to, from)
			fed := copying(first, io.MultiReader(bytes.NewReader(cargo), bytes.NewReader(cargo), bytes.NewReader(cargo)))
			testenv.Hear(t, last, string(cargo[:10]))

			// Nobody reads on, and neither Close may wait for that.
			require.NoError(t, from.Close())
			require.Error(t, testenv.Await(t, fed))
			require.NoError(t, to.Close())
			require.ErrorIs(t, testenv.Await(t, copied), net.ErrClosed)
		})
	}
}

func TestDeadlinesReachADirectCopy(t *testing.T) {
	for _, kinds := range [][2]string{{"shm", "shm"}, {"shm", "tcp"}, {"tcp", "shm"}} {
		first, from := pairs[kinds[0]](t)
		to, last := pairs[kinds[1]](t)
		copied := copying(to, from)
		testenv.Say(t, first, "hello")
		testenv.Hear(t, last, "hello")
		require.NoError(t, from.SetReadDeadline(time.Now()))
		require.ErrorIs(t, testenv.Await(t, copied), os.ErrDeadlineExceeded)
	}
}

// A bufio.Writer passes ReadFrom on, and would keep the bytes of a Write.
func TestCopyUsesTheOtherPartysReadFrom(t *testing.T) {
	for _, pair := range pairs {
		first, from := pair(t)
		to, last := pair(t)
		copying(bufio.NewWriter(to), from)
		testenv.Say(t, first, "hello")
		testenv.Hear(t, last, "hello")
	}
}

func TestCopyOfNothingLeavesTheDestinationAlone(t *testing.T) {
	for kind, pair := range pairs {
		t.Run(kind, func(t *testing.T) {
			first, from := tcpPair(t)
			require.NoError(t, first.Close())
			to, last := pair(t)
			require.NoError(t, to.SetWriteDeadline(time.Now()))
			require.NoError(t, testenv.Await(t, copying(to, from)))

			require.NoError(t, to.SetWriteDeadline(time.Time{}))
			require.NoError(t, last.(interface{ SetLinger(int) error }).SetLinger(0))
			require.NoError(t, last.Close())
			require.NoError(t, testenv.Await(t, copying(to, from)))
			_, err := to.Read(make([]byte, 1))
			require.ErrorIs(t, err, syscall.ECONNRESET)
		})
	}
}

func TestNoWriteLandsInsideAFile(t *testing.T) {
	name := filepath.Join(t.TempDir(), "in")
	require.NoError(t, os.WriteFile(name, cargo, 0o600))
	in, err := os.Open(name)
	require.NoError(t, err)
	defer in.Close()
	a, b := shmPair(t)
	sent := copying(a, in)
	testenv.Hear(t, b, string(cargo[:10]))
	wrote := copying(a, bytes.NewReader([]byte("end")))
	got := make([]byte, len(cargo)-10)
	_, err = io.ReadFull(b, got)
	require.NoError(t, err)
	require.True(t, bytes.Equal(cargo[10:], got))
	testenv.Hear(t, b, "end")
	require.NoError(t, errors.Join(testenv.Await(t, sent), testenv.Await(t, wrote)))
}

func TestCopyKeepsTheWritersErrors(t *testing.T) {
	name := filepath.Join(t.TempDir(), "out")
	require.NoError(t, os.WriteFile(name, nil, 0o600))
	readOnly, err := os.Open(name)
	require.NoError(t, err)
	defer readOnly.Close()
	for _, pair := range pairs {
		a, b := pair(t)
		testenv.Say(t, a, "x")
		r, w := io.Pipe()
		r.CloseWithError(io.EOF)
		require.Equal(t, io.EOF, testenv.Await(t, copying(w, b)))
		testenv.Say(t, a, "x")
		require.ErrorAs(t, testenv.Await(t, copying(readOnly, b)), new(*fs.PathError))
	}
}
