package l5net_test

import (
	"context"
	"io"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/netutil"
	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/l5net"
)

func duplicate(t *testing.T, c net.Conn) (f *os.File) {
	control(t, c.(syscall.Conn), func(fd int) {
		fd, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
		require.NoError(t, err)
		f = os.NewFile(uintptr(fd), "duplicate")
	})
	t.Cleanup(func() { _ = f.Close() })
	return f
}

func TestAListenerWhoseDescriptorsAreUsedStaysOnTCP(t *testing.T) {
	for name, c := range map[string]struct {
		transport l5net.Transport
		use       func(t *testing.T, server net.Conn)
		cause     string
	}{
		"kept":         {l5net.SHM, func(t *testing.T, c net.Conn) { duplicate(t, c) }, "kept a duplicate"},
		"kept on unix": {l5net.Unix, func(t *testing.T, c net.Conn) { duplicate(t, c) }, "kept a duplicate"},
		"written": {l5net.SHM, func(t *testing.T, c net.Conn) {
			f := duplicate(t, c)
			_, err := f.WriteString("lost")
			require.NoError(t, err)
			require.NoError(t, f.Close())
		}, "wrote to the descriptor"},
		"passed to a child": {l5net.SHM, func(t *testing.T, c net.Conn) {
			f, child := duplicate(t, c), exec.Command("sleep", "600")
			child.Stdout = f
			require.NoError(t, child.Start())
			t.Cleanup(func() { _, _ = child.Process.Kill(), child.Wait() })
			require.NoError(t, f.Close())
		}, "kept a duplicate"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("L5NET_TRANSPORTS", c.transport.String()+",tcp")
			warnings := make(chan string, 1)
			ln := listenWith(t, l5net.Config{Logger: slog.New(onRecord{f: func(r slog.Record) {
				for attr := range r.Attrs {
					if r.Level == slog.LevelWarn && attr.Key == "reason" {
						warnings <- attr.Value.String()
					}
				}
			}})})
			client, server := connect(t, l5net.Dial, ln)
			require.Equal(t, c.transport, l5net.Inspect(server).Transport)
			c.use(t, server)
			require.NoError(t, server.Close())
			_, err := client.Read(make([]byte, 1))
			require.ErrorIs(t, err, syscall.ECONNRESET)
			require.Contains(t, testenv.Await(t, warnings), c.cause)

			client, server = connect(t, l5net.Dial, ln)
			testenv.OnTCP(t, l5net.ErrUnsupported, client, server)
			require.ErrorContains(t, l5net.Inspect(client).Reason, "descriptors")
			upgraded, _ := connect(t, l5net.Dial, testenv.Listen(t, l5net.Listen, anyPort))
			require.Equal(t, c.transport, l5net.Inspect(upgraded).Transport, "another listener")
		})
	}
}

func TestAReaderBehindAWrapperLearnsOfABypass(t *testing.T) {
	for _, transport := range []l5net.Transport{l5net.SHM, l5net.Unix} {
		t.Setenv("L5NET_TRANSPORTS", transport.String())
		client, server := dialDuringAccept(t, wrap(t, netutil.LimitListener(testenv.Listen(t, net.Listen, anyPort), 1)))
		require.Equal(t, transport, l5net.Inspect(server).Transport)
		_, err := duplicate(t, client).WriteString("lost")
		require.NoError(t, err)
		require.Error(t, client.(interface{ CloseWrite() error }).CloseWrite())
		_, err = io.ReadAll(server)
		require.ErrorIs(t, err, syscall.ECONNRESET)
	}
}

// A child holds every descriptor between its fork and its exec.
func TestSettingOptionsBesideForksKeepsTheUpgrade(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	var forks sync.WaitGroup
	defer forks.Wait()
	defer stop()
	for range 2 {
		forks.Go(func() {
			for ctx.Err() == nil {
				assert.NoError(t, exec.Command("true").Run())
			}
		})
	}
	ln := testenv.Listen(t, l5net.Listen, anyPort)
	for range 300 {
		client, server := upgrades(t, l5net.Dial, ln)
		control(t, server.(syscall.Conn), func(fd int) {
			require.NoError(t, unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, 10_000))
		})
		testenv.Talk(t, client, server)
		require.NoError(t, server.Close())
		testenv.HearEOF(t, client)
		require.NoError(t, client.Close())
	}
}
