//go:build rdmadevice

package rdmatest

import (
	"hash/crc32"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/l5net"
)

const (
	note     = 100     // bytes in a small message
	buffered = 3 << 20 // a Write of this size returns though nobody reads
	flood    = 8 << 20 // and one of this size does not
)

// An end is one end of a connection, in an agent.
type end struct {
	*peer
	Report
}

func (e end) onRDMA() {
	e.t.Helper()
	require.Equal(e.t, l5net.RDMA, e.Transport, "at %s: %s", e.Local, e.Text)
}

func (e end) onTCP(reason error) {
	e.t.Helper()
	require.Equal(e.t, l5net.TCP, e.Transport, "at %s", e.Local)
	require.Contains(e.t, e.Reasons, reason, "at %s: %s", e.Local, e.Text)
}

func (e end) beginSend(size int) func() Outcome {
	return begin[Outcome](e.peer, "Send", Transfer{e.ID, size})
}

func (e end) beginReceive(size int) func() Outcome {
	return begin[Outcome](e.peer, "Receive", Transfer{e.ID, size})
}

func (e end) close() {
	e.t.Helper()
	call[None](e.peer, "Close", e.ID)
}

// sendTo asserts that size bytes reach other intact.
func (e end) sendTo(other end, size int) {
	e.t.Helper()
	sent, received := e.beginSend(size), other.beginReceive(size)
	want := intact(size, complete)
	require.Equal(e.t, want, sent())
	require.Equal(e.t, want, received())
}

// ends asserts that no byte is left to read, and that the ending lasts.
func (e end) ends(want ending) {
	e.t.Helper()
	for range 3 {
		require.Equal(e.t, Outcome{End: want}, e.beginReceive(1)())
	}
}

// exchange asserts that size bytes go each way at once, intact.
func exchange(x, y end, size int) {
	x.t.Helper()
	want := intact(size, complete)
	for _, wait := range []func() Outcome{x.beginSend(size), y.beginSend(size), x.beginReceive(size), y.beginReceive(size)} {
		require.Equal(x.t, want, wait())
	}
}

// converse asserts that the streams hold a question, an answer and nothing
// else. It closes both ends.
func converse(first, second end) {
	first.t.Helper()
	first.sendTo(second, note)
	second.sendTo(first, note)
	first.close()
	second.ends(eof)
	second.close()
}

// resetInFlood follows the receipt of a flood's first note. It asserts that
// what else had arrived is intact, and that a lasting reset comes next.
func (e end) resetInFlood() {
	e.t.Helper()
	got := e.beginReceive(flood)()
	require.Equal(e.t, Outcome{got.Size, crc32.ChecksumIEEE(pattern(note + got.Size)[note:]), reset}, got)
	e.ends(reset)
}
