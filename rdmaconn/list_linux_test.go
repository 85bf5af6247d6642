package rdmaconn_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/cli/ss"
	"github.com/l5net/l5/internal/ledger"
	"github.com/l5net/l5/internal/test/strictdev"
	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/internal/wire"
	"github.com/l5net/l5/l5net"
	"github.com/l5net/l5/rdmaconn"
)

// shown returns c's numbers in "l5 ss": its two queues, and the bytes read and written.
func shown(t assert.TestingT, c net.Conn) string {
	var out strings.Builder
	var r ss.Report
	assert.Zero(t, ss.Main([]string{"-json", "-pid", strconv.Itoa(os.Getpid())}, &out, &out))
	assert.NoError(t, json.Unmarshal([]byte(out.String()), &r))
	assert.Empty(t, r.Notes)
	for _, row := range r.Connections {
		if row.Local.String() == c.LocalAddr().String() && row.Peer.String() == c.RemoteAddr().String() {
			info := l5net.Inspect(c)
			assert.Equal(t, fmt.Sprint("rdma", info.Device, info.Port), fmt.Sprint(row.Transport, *row.Device, *row.DevicePort))
			return fmt.Sprint(*row.RecvQueue, *row.SendQueue, row.Read, row.Written)
		}
	}
	return "not listed"
}

// comesToShow waits for completions, of which the application hears nothing.
func comesToShow(t *testing.T, c net.Conn, want string) {
	t.Helper()
	require.EventuallyWithT(t, func(t *assert.CollectT) { assert.Equal(t, want, shown(t, c)) }, testenv.Patience, time.Millisecond)
}

func TestSSShowsUnreadBytes(t *testing.T) {
	onEachDevice(t, func(t *testing.T, _ *strictdev.Fabric) {
		a, b := pair(t)
		require.Equal(t, "0 0 0 0", shown(t, a), "the handshake does not count")
		require.Equal(t, "0 0 0 0", shown(t, b))
		testenv.Say(t, a, "a question")
		require.Equal(t, "0 0 0 10", shown(t, a))
		comesToShow(t, b, "10 0 0 0")
		testenv.Hear(t, b, "a question")

		testenv.Say(t, b, string(make([]byte, 1_000_000)))
		require.Equal(t, "0 0 10 1000000", shown(t, b))
		comesToShow(t, a, "1000000 0 0 10")
		_, err := io.CopyN(io.Discard, a, 999_000)
		require.NoError(t, err)
		require.Equal(t, "1000 0 999000 10", shown(t, a))
	})
}

func TestSSShowsUnacknowledgedBytes(t *testing.T) {
	pipeline(t)
	onEachDevice(t, func(t *testing.T, fabric *strictdev.Fabric) {
		a, b := pair(t)
		release := fabric.Hold()
		testenv.Say(t, a, "a question")
		if got := shown(t, a); !fabric.Devices()[0].IWARP { // there, a send completes as it leaves
			assert.Equal(t, "0 10 0 10", got)
		}
		release()
		comesToShow(t, a, "0 0 0 10")
		for range 100 {
			testenv.Say(t, a, "more")
		}
		testenv.Hear(t, b, "a question"+strings.Repeat("more", 100))
		comesToShow(t, a, "0 0 0 410")
	})
}

func TestAStreamThatOutlivesItsEntryLeavesTheNextAlone(t *testing.T) {
	pipeline(t)
	t.Cleanup(rdmaconn.SetCloseTimeout(time.Millisecond))
	fabric := install(t, roce)
	a, b := pair(t)
	release := fabric.Hold()
	testenv.Say(t, a, "late")
	testenv.Say(t, b, "unread")
	require.NoError(t, a.Close())
	require.Equal(t, "not listed", shown(t, a))

	var next ledger.Entry // it gets the record that was freed last
	next.Open()
	defer next.Close()
	next.Show(ledger.Connection{
		Local: wire.AddrPort(a.LocalAddr()), Remote: wire.AddrPort(a.RemoteAddr()), Transport: uint8(l5net.RDMA),
		Path: ledger.Path{Source: ledger.Gauges, Device: l5net.Inspect(a).Device, DevicePort: l5net.Inspect(a).Port},
	})
	release()
	testenv.Hear(t, b, "late")
	require.NoError(t, b.Close())
	require.True(t, fabric.AwaitQueues(0, testenv.Patience))
	require.Equal(t, "0 0 0 0", shown(t, a))
}
