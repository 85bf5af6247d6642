package discover_test

import (
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/netutil"
	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/stream"
	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/internal/wire"
	"github.com/l5net/l5/l5net"
)

// readers take n bytes from a connection, each by another way to its socket.
var readers = map[string]func(t *testing.T, c net.Conn, n int) (string, error){
	"Read": func(_ *testing.T, c net.Conn, n int) (string, error) {
		got, err := io.ReadAll(io.LimitReader(c, int64(n)))
		return string(got), err
	},
	"splice to a file": func(t *testing.T, c net.Conn, n int) (string, error) {
		file, err := os.Create(filepath.Join(t.TempDir(), "out"))
		require.NoError(t, err)
		defer file.Close()
		_, copyErr := io.CopyN(file, c, int64(n))
		got, err := os.ReadFile(file.Name())
		require.NoError(t, err)
		return string(got), copyErr
	},
	"RawConn": func(t *testing.T, c net.Conn, n int) (string, error) {
		raw, err := c.(syscall.Conn).SyscallConn()
		require.NoError(t, err)
		got := make([]byte, n)
		n = 0
		rawErr := raw.Read(func(fd uintptr) bool {
			var count int
			if count, err = unix.Read(int(fd), got); err == nil {
				n = count
			}
			return !errors.Is(err, unix.EAGAIN)
		})
		if rawErr != nil {
			err = rawErr
		}
		return string(got[:n]), err
	},
}

// Each case waits until the listener has stopped looking for a hello, so they
// all run at once.
func TestASilentClientInADeclaredPrefix(t *testing.T) {
	t.Setenv("L5NET_PEERS", "127.0.0.1")
	var cases sync.WaitGroup
	defer cases.Wait()
	run := func(name string, test func(t *testing.T, client, server net.Conn)) {
		cases.Go(func() {
			t.Run(name, func(t *testing.T) {
				ln := testenv.Listen(t, l5net.Listen, "127.0.0.1:0")
				client, server := testenv.Dial(t, net.Dial, ln.Addr().String()), testenv.Accept(t, ln)
				require.ErrorIs(t, l5net.Inspect(server).Reason, l5net.ErrPlainPeer)
				test(t, client, server)
			})
		})
	}
	for name, read := range readers {
		run(name+" keeps the order", func(t *testing.T, client, server net.Conn) {
			testenv.Say(t, client, "0010abcdefghijNEXTMESSAGE")
			testenv.Hear(t, server, "0010")
			got, err := read(t, server, 10)
			require.NoError(t, err)
			require.Equal(t, "abcdefghij", got)
			testenv.Hear(t, server, "NEXTMESSAGE")
		})
		run(name+" gets the first bytes", func(t *testing.T, client, server net.Conn) {
			testenv.Say(t, client, wire.Magic[:3]+"lse")
			got, err := read(t, server, 6)
			require.NoError(t, err)
			require.Equal(t, wire.Magic[:3]+"lse", got)
		})
		run(name+" gets no late hello", func(t *testing.T, client, server net.Conn) {
			send(t, client, wire.Hello{}.Frame())
			got, err := read(t, server, 10)
			require.Empty(t, got)
			require.Error(t, err)
			_, err = client.Read(make([]byte, 1))
			require.ErrorIs(t, err, syscall.ECONNRESET)
		})
		run(name+" gets a reset", func(t *testing.T, client, server net.Conn) {
			stream.Reset(client)
			_, err := read(t, server, 10)
			require.ErrorIs(t, err, syscall.ECONNRESET)
		})
	}
	run("a time-out is a read's", func(t *testing.T, client, server net.Conn) {
		require.NoError(t, server.SetReadDeadline(time.Now()))
		_, err := server.Read(make([]byte, 1))
		require.ErrorIs(t, err, os.ErrDeadlineExceeded)
		require.Equal(t, "read", err.(*net.OpError).Op) //nolint:errorlint // it must be at the top
		require.NoError(t, server.SetReadDeadline(time.Now().Add(testenv.Patience)))
		testenv.Talk(t, client, server)
	})
}

func TestLookingForAHelloUsesUpNoReset(t *testing.T) {
	t.Setenv("L5NET_PEERS", "127.0.0.1")
	for _, ln := range []net.Listener{
		testenv.Listen(t, l5net.Listen, "127.0.0.1:0"),
		l5net.Wrap(netutil.LimitListener(testenv.Listen(t, net.Listen, "127.0.0.1:0"), 8)),
	} {
		for _, text := range []string{"", wire.Magic[:3]} {
			client := testenv.Dial(t, net.Dial, ln.Addr().String())
			testenv.Say(t, client, text)
			stream.Reset(client)
			got, err := io.ReadAll(testenv.Accept(t, ln))
			require.Equal(t, text, string(got))
			require.ErrorIs(t, err, syscall.ECONNRESET)
		}
		require.NoError(t, ln.Close())
	}
}
