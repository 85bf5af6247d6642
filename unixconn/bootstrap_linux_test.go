package unixconn_test

import (
	"io"
	"net"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/netutil"

	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/internal/wire"
	"github.com/l5net/l5/l5net"
)

func listenWrapped(network, address string) (net.Listener, error) {
	ln, err := net.Listen(network, address)
	if err != nil {
		return nil, err
	}
	return l5net.Wrap(netutil.LimitListener(ln, 1)), nil
}

func control(t *testing.T, c net.Conn, f func(fd uintptr)) {
	raw, err := c.(syscall.Conn).SyscallConn()
	require.NoError(t, err)
	require.NoError(t, raw.Control(f))
}

func TestNoticesChangeNoEnding(t *testing.T) {
	for name, c := range map[string]struct {
		end  func(t *testing.T, c testenv.Tunable)
		want error
	}{
		"close":      {func(*testing.T, testenv.Tunable) {}, nil},
		"half-close": {func(t *testing.T, c testenv.Tunable) { require.NoError(t, c.CloseWrite()) }, nil},
		"abort":      {func(t *testing.T, c testenv.Tunable) { require.NoError(t, c.SetLinger(0)) }, syscall.ECONNRESET},
		"bypass": {func(t *testing.T, c testenv.Tunable) {
			control(t, c, func(fd uintptr) { _, _ = syscall.Write(int(fd), []byte("lost")) })
		}, syscall.ECONNRESET},
	} {
		for kind, listen := range map[string]func(string, string) (net.Listener, error){"bare": l5net.Listen, "wrapped": listenWrapped} {
			t.Run(name+"/"+kind, func(t *testing.T) {
				dialed, accepted := connect(t, listen)
				onUnix(t, dialed, accepted)
				f := testenv.NewFlow(t, dialed, accepted)
				// None of these may hold up the mark, or pass for a bypass.
				require.NoError(t, dialed.(interface{ SetNoDelay(bool) error }).SetNoDelay(false))
				require.NoError(t, f.Writer.SetWriteBuffer(1))
				require.NoError(t, f.Reader.SetReadBuffer(1))
				control(t, dialed, func(uintptr) {})
				for i := range 2 * wire.MaxNotices {
					require.NoError(t, f.Writer.SetReadBuffer((i+1)<<10))
				}
				testenv.Say(t, dialed, "last")
				c.end(t, f.Writer)
				_ = dialed.Close() // a bypass has closed it
				got, err := io.ReadAll(accepted)
				require.Equal(t, "last", string(got))
				require.ErrorIs(t, err, c.want)
			})
		}
	}
}

func TestAWrappedReaderBoundsItsWriter(t *testing.T) {
	dialed, accepted := connect(t, listenWrapped)
	onUnix(t, dialed, accepted)
	f := testenv.NewFlow(t, dialed, accepted)
	require.NoError(t, f.Reader.SetReadBuffer(1))
	require.LessOrEqual(t, f.Fill(), link.Depth(0, 1)+slack)
	f.Drain()
}

func TestTheLastNoticeWithdrawsTheBound(t *testing.T) {
	f := flow(t)
	for i := range wire.MaxNotices {
		require.NoError(t, f.Reader.SetReadBuffer((i+1)<<10))
	}
	require.NoError(t, f.Reader.SetReadBuffer(link.MaxDepth))
	f.Start(loneDepth(t))()
	f.Drain()
}
