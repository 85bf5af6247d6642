package rdmaconn_test

import (
	"encoding/hex"
	"net"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/test/testenv"
)

// Other releases read these bytes, so the file never changes.
func TestGoldenPackets(t *testing.T) {
	fabric := install(t, roce)
	ln := listen(t, declared)
	m := newMock(t, fabric, ln)
	c := m.commit(ln).(interface {
		net.Conn
		CloseWrite() error
		SetLinger(sec int) error
	})
	testenv.Say(t, c, "hello")
	for range 6 {
		m.send(data(0, "x"))
		testenv.Hear(t, c, "x")
	}
	require.NoError(t, c.CloseWrite())
	require.NoError(t, c.SetLinger(0))
	require.NoError(t, c.Close())
	m.collect()

	text, err := os.ReadFile("testdata/v1/packets.txt")
	require.NoError(t, err)
	var want [][]byte
	for line := range strings.Lines(string(text)) {
		line, _, _ = strings.Cut(line, "#")
		if fields := strings.Fields(line); len(fields) > 0 {
			size, err := strconv.Atoi(fields[0])
			require.NoError(t, err)
			start, err := hex.DecodeString(strings.Join(fields[1:], ""))
			require.NoError(t, err)
			want = append(want, append(start, make([]byte, size-len(start))...))
		}
	}
	require.Equal(t, want, m.received)
}
