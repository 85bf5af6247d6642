//go:build rdmadevice

package rdmatest

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/cli/ss"
)

func TestGuestsSS(t *testing.T) {
	a, b := guests(t)
	writer, reader := rdmaPair(t, a, b)
	// watch returns the function that runs l5 ss beside e, for its queues and its bytes read and written.
	watch := func(e end) func() string {
		admin, line := e.start(t), fmt.Sprint(built(t, "l5"), " ss -json -pid ", call[int](e.peer, "PID", None{}))
		return func() string {
			var r ss.Report
			require.NoError(t, json.Unmarshal([]byte(admin.run(line)), &r))
			require.Empty(t, r.Notes)
			require.Len(t, r.Connections, 1)
			c := r.Connections[0]
			require.Equal(t, []string{"rdma", e.Device, e.Local, e.Remote}, []string{c.Transport, *c.Device, c.Local.String(), c.Peer.String()})
			return fmt.Sprint(*c.RecvQueue, *c.SendQueue, c.Read, c.Written)
		}
	}
	atWriter, atReader := watch(writer), watch(reader)
	require.Equal(t, intact(buffered, complete), writer.beginSend(buffered)())
	require.Equal(t, intact(note, complete), reader.beginReceive(note)())
	require.Equal(t, fmt.Sprint(0, 0, 0, buffered), atWriter())
	stuck := fmt.Sprint(buffered-note, 0, note, 0)
	eventually(t, "the reader to take in every completion", func() bool { return atReader() == stuck })

	signal := reader.stop()
	require.Equal(t, stuck, atReader())
	signal("CONT")
}
