package l5net_test

import (
	"net"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/l5net"
)

func TestLingerZeroFromControlMakesCloseReset(t *testing.T) {
	control := func(_, _ string, raw syscall.RawConn) error {
		return raw.Control(func(fd uintptr) {
			require.NoError(t, syscall.SetsockoptLinger(int(fd), syscall.SOL_SOCKET, syscall.SO_LINGER, &syscall.Linger{Onoff: 1}))
		})
	}
	for _, transport := range []l5net.Transport{l5net.TCP, l5net.SHM, l5net.Unix} {
		t.Run(transport.String(), func(t *testing.T) {
			config := l5net.Config{Transports: []l5net.Transport{transport}}
			d, lc := l5net.Dialer{Control: control, Config: config}, l5net.ListenConfig{Control: control, Config: config}
			ln, err := lc.Listen(t.Context(), "tcp", anyPort)
			require.NoError(t, err)
			defer ln.Close()
			for closer := range 2 {
				var ends [2]net.Conn
				ends[0], ends[1] = connect(t, d.Dial, ln)
				require.Equal(t, transport, l5net.Inspect(ends[closer]).Transport)
				require.NoError(t, ends[closer].Close())
				_, err := ends[1-closer].Read(make([]byte, 1))
				require.ErrorIs(t, err, syscall.ECONNRESET)
			}
		})
	}
}
