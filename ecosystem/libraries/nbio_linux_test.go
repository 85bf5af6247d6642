package libraries_test

import (
	"bytes"
	"log/slog"
	"net"
	"slices"
	"syscall"
	"testing"

	"github.com/lesismal/nbio"
	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/l5net"
)

// lines is a log's output, one record at a time.
type lines chan string

func (l lines) Write(p []byte) (int, error) {
	l <- string(bytes.TrimSpace(p))
	return len(p), nil
}

// nbio duplicates each connection's descriptor, closes the connection, and polls
// the duplicate.
func TestNBIO(t *testing.T) {
	for _, transport := range []l5net.Transport{l5net.SHM, l5net.Unix} {
		t.Run(transport.String(), func(t *testing.T) {
			t.Setenv("L5NET_TRANSPORTS", transport.String()+",tcp")
			logged, address := make(lines, 16), testenv.ReservePort(t).String()
			lc := l5net.ListenConfig{Config: l5net.Config{Logger: slog.New(slog.NewTextHandler(logged, nil))}}
			engine := nbio.NewEngine(nbio.Config{
				Network: "tcp", Addrs: []string{address}, NPoller: 1,
				Listen: func(network, address string) (net.Listener, error) { return lc.Listen(t.Context(), network, address) },
			})
			engine.OnData(func(c *nbio.Conn, data []byte) { _, _ = c.Write(slices.Clone(data)) })
			require.NoError(t, engine.Start())
			defer engine.Stop()
			echoes := func(dial testenv.DialFunc) net.Conn {
				c := testenv.Dial(t, dial, address)
				testenv.Say(t, c, "hello")
				testenv.Hear(t, c, "hello")
				return c
			}

			echoes(net.Dial)
			first := testenv.Dial(t, l5net.Dial, address)
			require.Equal(t, transport, l5net.Inspect(first).Transport)
			_, err := first.Read(make([]byte, 1))
			require.ErrorIs(t, err, syscall.ECONNRESET)
			require.Contains(t, testenv.Await(t, logged), "kept a duplicate of its descriptor")

			for range 20 {
				testenv.OnTCP(t, l5net.ErrUnsupported, echoes(l5net.Dial))
			}
			echoes(net.Dial)
			require.Empty(t, logged)
		})
	}
}
