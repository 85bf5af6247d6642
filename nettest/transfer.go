package nettest

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net"
	"sync"
	"testing"
)

// note is short enough to travel in one piece on any transport.
var note = []byte("a short note")

// patternPeriod is prime, so bytes misplaced by a buffer's size don't match.
const patternPeriod = 100_003

var patternBlock = sync.OnceValue(func() []byte {
	block := make([]byte, patternPeriod)
	// The seed is fixed because child processes must make the same bytes.
	_, _ = rand.NewChaCha8([32]byte{}).Read(block) // It never fails.
	return block
})

// pattern returns the first n bytes of an endless, fixed stream.
func pattern(n int) []byte {
	return bytes.Repeat(patternBlock(), n/patternPeriod+1)[:n]
}

func send(t *testing.T, c io.Writer, p []byte) {
	t.Helper()
	n, err := c.Write(p)
	if n != len(p) || err != nil {
		t.Fatalf("Write of %d bytes = (%d, %v)", len(p), n, err)
	}
}

// take reads exactly n bytes. Unlike io.ReadFull, it does not forgive an error
// that comes with the last of them.
func take(t *testing.T, c net.Conn, n int) []byte {
	t.Helper()
	buf := make([]byte, n)
	for have := 0; have < n; {
		m, err := c.Read(buf[have:])
		if m == 0 || err != nil {
			t.Fatalf("Read after %d of %d bytes = (%d, %v)", have, n, m, err)
		}
		have += m
	}
	return buf
}

func receive(t *testing.T, c net.Conn, want []byte) {
	t.Helper()
	wantBytes(t, take(t, c, len(want)), want)
}

func wantBytes(t *testing.T, got, want []byte) {
	t.Helper()
	if bytes.Equal(got, want) {
		return
	}
	i := 0
	for i < min(len(got), len(want)) && got[i] == want[i] {
		i++
	}
	t.Fatalf("got %d bytes, want %d; they differ from offset %d", len(got), len(want), i)
}

func transfer(t *testing.T, from, to net.Conn) {
	t.Helper()
	send(t, from, note)
	receive(t, to, note)
}

// exchange shows that both directions work.
func exchange(t *testing.T, a, b net.Conn) {
	t.Helper()
	transfer(t, a, b)
	transfer(t, b, a)
}

// leaveUnread returns bytes that have arrived at to, and wait to be read.
// Reading the first byte of a note is what proves that the rest is there.
func leaveUnread(t *testing.T, from, to net.Conn) []byte {
	t.Helper()
	send(t, from, note)
	receive(t, to, note[:1])
	return note[1:]
}
