package shmconn

import (
	"encoding/binary"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/handshake"
	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/ring"
	"github.com/l5net/l5/internal/sys/memfd"
	"github.com/l5net/l5/internal/sys/sock"
)

// Other releases read these bytes, so the file never changes.
func TestGoldenSegment(t *testing.T) {
	if binary.NativeEndian.Uint16([]byte{1, 0}) != 1 {
		t.Skip("the file has little-endian numbers")
	}
	file, size := segment(t, minRingSize), headerSize+2*minRingSize
	a, b := sessions(t)
	joined, err := (driver{}).Join(t.Context(), a, handshake.Terms{Params: params(minRingSize), FD: file})
	require.NoError(t, err)
	require.NoError(t, reserve())
	mem, err := memfd.Open(file, size)
	require.NoError(t, err)
	dialer, listener := commit(t, joined), commit(t, newPending(mem, b.Side.(*sock.Unix), toDialer))

	send(t, dialer, make([]byte, 4096))
	receive(t, listener, make([]byte, 4096))
	send(t, dialer, []byte("question"))
	receive(t, listener, []byte("que"))
	dialer.link.tx.Trim()
	dialer.link.CloseWrite()

	send(t, listener, []byte("reply"))
	receive(t, dialer, []byte("reply"))
	listener.link.tx.SetEnd(ring.Closed | ring.Aborted)
	listener.link.Arm(link.Write)
	dialer.link.Arm(link.Read)

	var want, got []string
	for at := 0; at < size; at += 8 {
		if word := binary.BigEndian.Uint64(mem[at:]); word != 0 {
			got = append(got, fmt.Sprintf("%d %016x", at, word))
		}
	}
	text, err := os.ReadFile("testdata/v1/segment.txt")
	require.NoError(t, err)
	for line := range strings.Lines(string(text)) {
		line, _, _ = strings.Cut(line, "#")
		if fields := strings.Fields(line); len(fields) > 0 {
			want = append(want, strings.Join(fields, " "))
		}
	}
	require.Equal(t, want, got)
}
