package nettest

import (
	"net"
	"os"
	"testing"
	"time"
)

var longAgo = time.Unix(1, 0)

func soon() time.Time { return time.Now().Add(5 * time.Millisecond) }

func farOff() time.Time { return time.Now().Add(time.Hour) }

func testDeadlineBeatsData(t *testing.T, a, b net.Conn) {
	unread := leaveUnread(t, b, a)
	must(t, "SetDeadline", a.SetDeadline(longAgo))
	for range 2 {
		wantReadError(t, a, os.ErrDeadlineExceeded)
		wantWriteError(t, a, []byte("never sent"), os.ErrDeadlineExceeded)
	}
	must(t, "SetDeadline", a.SetDeadline(time.Time{}))
	receive(t, a, unread)
	exchange(t, a, b)
}

// wantDeadlineReaches brings the deadline of a blocked call forward, into the
// past and into the near future.
func wantDeadlineReaches(t *testing.T, op string, set func(time.Time) error, begin func() *call) {
	t.Helper()
	for _, before := range []time.Time{{}, farOff()} {
		for _, after := range []func() time.Time{func() time.Time { return longAgo }, soon} {
			must(t, "setting the deadline", set(before))
			c := begin().blocked(t)
			must(t, "changing the deadline", set(after()))
			c.fails(t, op, os.ErrDeadlineExceeded)
		}
	}
	must(t, "clearing the deadline", set(time.Time{}))
}

func testDeadlineReachesRead(t *testing.T, a, b net.Conn) {
	read := func() *call { return startRead(a) }
	wantDeadlineReaches(t, "read", a.SetReadDeadline, read)
	wantDeadlineReaches(t, "read", a.SetDeadline, read)
	exchange(t, a, b)
}

func testDeadlineReachesWrite(t *testing.T, a, b net.Conn) {
	write := func() *call { return startFlood(a) }
	wantDeadlineReaches(t, "write", a.SetWriteDeadline, write)
	wantDeadlineReaches(t, "write", a.SetDeadline, write)
	transfer(t, b, a)
}

// testDeadlineLifted wants blocked calls to outlast a deadline that was put off
// or cleared in time.
func testDeadlineLifted(t *testing.T, a, b net.Conn) {
	for margin := 20 * time.Millisecond; margin < watchdog; margin *= 2 {
		must(t, "SetDeadline", a.SetDeadline(time.Time{}))
		read, write := startRead(a).blocked(t), startFlood(a).blocked(t)
		deadline := time.Now().Add(margin)
		must(t, "SetDeadline", a.SetDeadline(deadline))
		must(t, "SetReadDeadline", a.SetReadDeadline(farOff()))
		must(t, "SetWriteDeadline", a.SetWriteDeadline(time.Time{}))

		// A busy machine can miss the margin, and then the round shows nothing.
		inTime := time.Now().Before(deadline)
		if inTime {
			time.Sleep(time.Until(deadline))
			write.blocked(t)
			read.blocked(t)
			send(t, b, note[:1])
			wantCount(t, "Read", read.succeeds(t), 1)
		}
		must(t, "SetDeadline", a.SetDeadline(longAgo))
		write.fails(t, "write", os.ErrDeadlineExceeded)
		if inTime {
			return
		}
		read.fails(t, "read", os.ErrDeadlineExceeded)
	}
	t.Fatal("could not change a deadline before it passed")
}

// testInterruptedRead aborts a Read while its data is on the way, as net/http
// does to its background Read. Either may win, but the byte must not be lost.
func testInterruptedRead(t *testing.T, a, b net.Conn) {
	for i, v := range pattern(100) {
		want, got := []byte{v}, make([]byte, 1)
		read := start("Read", func() (int, error) { return a.Read(got) })
		if i%10 == 0 {
			read.blocked(t)
		}
		write := startWrite(b, want)
		if i%3 == 0 {
			write.succeeds(t)
		}
		must(t, "SetReadDeadline", a.SetReadDeadline(longAgo))
		n, err := read.wait(t)
		must(t, "SetReadDeadline", a.SetReadDeadline(time.Time{}))
		if err != nil {
			wantOpError(t, "Read", err, "read", os.ErrDeadlineExceeded)
			wantCount(t, "interrupted Read", n, 0)
			got = take(t, a, 1)
		}
		wantBytes(t, got, want)
		write.succeeds(t)
	}
}

func testResumedWrite(t *testing.T, a, b net.Conn) {
	write := startFlood(a).blocked(t)
	must(t, "SetWriteDeadline", a.SetWriteDeadline(longAgo))
	sent := write.fails(t, "write", os.ErrDeadlineExceeded)
	must(t, "SetWriteDeadline", a.SetWriteDeadline(time.Time{}))

	// A wrong count shows as a gap or a repeat where the two parts join.
	data := pattern(sent + patternPeriod)
	rest := startWrite(a, data[sent:])
	receive(t, b, data)
	wantCount(t, "resumed Write", rest.succeeds(t), patternPeriod)
	exchange(t, a, b)
}
