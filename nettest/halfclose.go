package nettest

import (
	"net"
	"os"
	"syscall"
	"testing"
)

func testCloseWrite(t *testing.T, a, b net.Conn) {
	send(t, a, note)
	for range 2 {
		must(t, "CloseWrite", extended(t, a).CloseWrite())
		wantWriteError(t, a, note, syscall.EPIPE)
	}
	receive(t, b, note)
	wantEOF(t, b)

	for range 3 {
		transfer(t, b, a)
	}
	must(t, "Close", b.Close())
	wantEOF(t, a)
}

func testCloseWriteWakesWrite(t *testing.T, a, b net.Conn) {
	read, write := startRead(a).blocked(t), startFlood(a).blocked(t)
	must(t, "CloseWrite", extended(t, a).CloseWrite())
	sent := write.fails(t, "write", syscall.EPIPE)
	receive(t, b, pattern(sent))
	wantEOF(t, b)

	send(t, b, note[:1])
	wantCount(t, "Read", read.succeeds(t), 1)
}

func testCloseRead(t *testing.T, a, b net.Conn) {
	unread := leaveUnread(t, b, a)
	must(t, "CloseRead", extended(t, a).CloseRead())
	receive(t, a, unread)
	wantEOF(t, a)
	wantEOF(t, a)

	// The peer is not told. Any notice would have reached it by the end of a
	// round, and would fail the next.
	for range 3 {
		send(t, b, note)
		transfer(t, a, b)
	}
	must(t, "SetReadDeadline", b.SetReadDeadline(soon()))
	wantReadError(t, b, os.ErrDeadlineExceeded)
}

func testCloseReadWakesRead(t *testing.T, a, b net.Conn) {
	read := startRead(a).blocked(t)
	must(t, "CloseRead", extended(t, a).CloseRead())
	read.hitsEOF(t)
	transfer(t, a, b)
}
