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
	fromBothEnds(t, "XNet", func(t *testing.T, s side) {
		xnettest.TestConn(t, func() (a, b net.Conn, stop func(), err error) {
			a, b = s.first(pair(t))
			return a, b, func() { a.Close(); b.Close() }, nil
		})
	})
	for _, check := range cfg.pairChecks() {
		fromBothEnds(t, check.name, func(t *testing.T, s side) {
			a, b := s.first(pair(t))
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

// A side names one end of a connection.
type side string

const (
	dialedSide   side = "Dialed"
	acceptedSide side = "Accepted"
)

// first orders a pair so that the end named by s comes first.
func (s side) first(dialed, accepted net.Conn) (a, b net.Conn) {
	if s == dialedSide {
		return dialed, accepted
	}
	return accepted, dialed
}

func fromBothEnds(t *testing.T, name string, run func(t *testing.T, s side)) {
	t.Run(name, func(t *testing.T) {
		for _, s := range []side{dialedSide, acceptedSide} {
			t.Run(string(s), func(t *testing.T) { run(t, s) })
		}
	})
}
