package nettest

import (
	"io"
	"net"
	"slices"
	"testing"
)

// A connection whose bytes do not travel on its descriptor cannot deliver what
// is written there. These checks let it fail, but never silently.

// wantAllOrError wants c to give all and then EOF, or a prefix and then an error.
func wantAllOrError(t *testing.T, c net.Conn, all []byte) {
	t.Helper()
	got, err := io.ReadAll(c)
	if err != nil {
		all = all[:min(len(got), len(all))]
	}
	wantBytes(t, got, all)
}

func testWriteInControl(t *testing.T, a, b net.Conn) {
	writeInControl(t, a, note)
	got := make([]byte, len(note))
	if _, err := io.ReadFull(b, got); err == nil || isEOF(err) {
		wantBytes(t, got, note)
	}
}

func testWriteToDuplicate(t *testing.T, a, b net.Conn) {
	first, last := []byte("before"), []byte("after")
	dup := duplicate(t, a)
	send(t, a, first)
	send(t, dup, note)
	must(t, "closing the duplicate", dup.Close())
	_, _ = a.Write(last)
	_ = a.Close()
	wantAllOrError(t, b, slices.Concat(first, note, last))
}

func testDuplicateThenCloseWrite(t *testing.T, a, b net.Conn) {
	send(t, duplicate(t, a), note)
	_ = extended(t, a).CloseWrite()
	wantAllOrError(t, b, note)
}

// testDuplicateOutlivesClose does as an event loop does.
func testDuplicateOutlivesClose(t *testing.T, a, b net.Conn) {
	dup := duplicate(t, a)
	read := startRead(b)
	must(t, "Close", a.Close())
	// The write comes only after a peer that was told of an end has reacted.
	eventually(t, "Read to return or to block", func() bool {
		return read.returned() || isParked(goroutineStates()[read.goroutine])
	})
	_, _ = dup.Write(note)
	if _, err := read.wait(t); isEOF(err) {
		t.Fatal("Read gave EOF while a duplicate of the peer's descriptor was open")
	}
}

// testDuplicateUnused does as a caller does that only sets options.
func testDuplicateUnused(t *testing.T, a, b net.Conn) {
	must(t, "closing the duplicate", duplicate(t, a).Close())
	exchange(t, a, b)
	send(t, a, note)
	must(t, "Close", a.Close())
	receive(t, b, note)
	wantEOF(t, b)
}
