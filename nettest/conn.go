package nettest

import (
	"net"
	"testing"

	xnettest "golang.org/x/net/nettest"
)

// MakePair returns the two ends of a new connection. The suite closes both.
type MakePair func(t *testing.T) (dialed, accepted net.Conn)

// TestConn runs every check that needs only a connected pair, once from the
// dialed end and once from the accepted end. Each check gets a pair of its own.
func TestConn(t *testing.T, pair MakePair, opts ...Option) {
	t.Helper()
	cfg := newConfig(t, opts)
	if pair == nil {
		t.Fatal("nettest: TestConn needs a MakePair")
	}
	fromBothEnds(t, "XNet", func(t *testing.T, end connEnd) {
		xnettest.TestConn(t, func() (a, b net.Conn, stop func(), err error) {
			a, b = end.first(pair(t))
			return a, b, func() { a.Close(); b.Close() }, nil
		})
	})
	for _, check := range cfg.pairChecks() {
		fromBothEnds(t, check.name, func(t *testing.T, end connEnd) {
			a, b := end.first(pair(t))
			own(t, a, b)
			check.run(t, a, b)
		})
	}
}

// A pairCheck examines a. Its peer is b.
type pairCheck struct {
	name string
	run  func(t *testing.T, a, b net.Conn)
}

func (cfg config) pairChecks() []pairCheck {
	return []pairCheck{
		{"EOF", testEOF},
		{"EmptyRead", testEmptyRead},
		{"EmptyWrite", testEmptyWrite},
		{"ConcurrentReads", cfg.testConcurrentReads},
		{"ConcurrentWrites", cfg.testConcurrentWrites},
		{"Buffering", cfg.testBuffering},
		{"SmallBuffers", testSmallBuffers},
		{"HappensBefore", testHappensBefore},

		{"DeadlineBeatsData", testDeadlineBeatsData},
		{"DeadlineReachesRead", testDeadlineReachesRead},
		{"DeadlineReachesWrite", testDeadlineReachesWrite},
		{"DeadlineLifted", testDeadlineLifted},
		{"InterruptedRead", testInterruptedRead},
		{"ResumedWrite", testResumedWrite},

		{"CallsAfterClose", testCallsAfterClose},
		{"CloseWakesCalls", testCloseWakesCalls},
		{"CloseWithBacklog", testCloseWithBacklog},
		{"CloseDuringReadFrom", testCloseDuringReadFrom},
		{"CloseDuringWriteTo", testCloseDuringWriteTo},
		{"PeerClosed", testPeerClosed},
		{"PeerClosedUnread", testPeerClosedUnread},
		{"PeerClosedDuringWrite", testPeerClosedDuringWrite},
		{"PeerLingerZero", testPeerLingerZero},

		{"CloseWrite", testCloseWrite},
		{"CloseWriteWakesWrite", testCloseWriteWakesWrite},
		{"CloseRead", testCloseRead},
		{"CloseReadWakesRead", testCloseReadWakesRead},

		{"Addresses", testAddresses},
		{"Methods", testMethods},
		{"Setters", testSetters},
		{"CopyFromFile", cfg.testCopyFromFile},
		{"ResumedCopy", testResumedCopy},
		{"CopyToFile", cfg.testCopyToFile},
		{"CopyBetweenConns", cfg.testCopyBetweenConns},
		{"NetBuffers", testNetBuffers},
		{"RawPeek", testRawPeek},
		{"RawRead", testRawRead},
		{"RawReadData", testRawReadData},
		{"RawControl", testRawControl},
		{"RawPeekLong", cfg.testRawPeekLong},
		{"RawReadStream", cfg.testRawReadStream},
		{"RawReadReset", testRawReadReset},
		{"RawWriteFills", testRawWriteFills},
		{"RawSendfileFills", testRawSendfileFills},
		{"RawWriteWaits", cfg.testRawWriteWaits},

		{"WriteInControl", testWriteInControl},
		{"WriteToDuplicate", testWriteToDuplicate},
		{"DuplicateThenCloseWrite", testDuplicateThenCloseWrite},
		{"DuplicateOutlivesClose", testDuplicateOutlivesClose},
		{"DuplicateUnused", testDuplicateUnused},

		{"Bubbles", cfg.testBubbles},
	}
}

// A connEnd names one end of a connection.
type connEnd string

const (
	dialedEnd   connEnd = "Dialed"
	acceptedEnd connEnd = "Accepted"
)

// first orders a pair so that this end comes first.
func (end connEnd) first(dialed, accepted net.Conn) (a, b net.Conn) {
	if end == dialedEnd {
		return dialed, accepted
	}
	return accepted, dialed
}

func fromBothEnds(t *testing.T, name string, run func(t *testing.T, end connEnd)) {
	t.Run(name, func(t *testing.T) {
		for _, end := range []connEnd{dialedEnd, acceptedEnd} {
			t.Run(string(end), func(t *testing.T) { run(t, end) })
		}
	})
}
