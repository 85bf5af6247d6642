package nettest

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"time"
)

func testEOF(t *testing.T, a, b net.Conn) {
	send(t, b, note)
	must(t, "Close", b.Close())
	// The spare room tempts Read to report the end along with the last bytes.
	buf := make([]byte, 2*len(note))
	have := 0
	for have < len(note) {
		n, err := a.Read(buf[have:])
		must(t, "Read of the last bytes", err)
		have += n
	}
	wantBytes(t, buf[:have], note)
	for range 3 {
		wantEOF(t, a)
	}
}

func testEmptyRead(t *testing.T, a, b net.Conn) {
	readNil := func(when string) {
		t.Helper()
		if n, err := a.Read(nil); n != 0 || err != nil {
			t.Fatalf("Read(nil) %s = (%d, %v), want (0, nil)", when, n, err)
		}
	}
	readNil("while idle")

	unread := leaveUnread(t, b, a)
	readNil("with data waiting")
	receive(t, a, unread)

	must(t, "SetReadDeadline", a.SetReadDeadline(longAgo))
	readNil("past the deadline")
	must(t, "SetReadDeadline", a.SetReadDeadline(time.Time{}))

	must(t, "Close", b.Close())
	wantEOF(t, a)
	readNil("at EOF")
}

func testEmptyWrite(t *testing.T, a, b net.Conn) {
	send(t, a, nil)
	transfer(t, a, b)

	must(t, "SetWriteDeadline", a.SetWriteDeadline(longAgo))
	wantWriteError(t, a, nil, os.ErrDeadlineExceeded)
	must(t, "SetWriteDeadline", a.SetWriteDeadline(time.Time{}))

	must(t, "CloseWrite", extended(t, a).CloseWrite())
	wantWriteError(t, a, nil, syscall.EPIPE)
}

// testConcurrentReads wants each byte to go to exactly one reader. The readers
// can't know the order, so it compares totals.
func (cfg config) testConcurrentReads(t *testing.T, a, b net.Conn) {
	sum := func(p []byte) (s uint64) {
		for _, v := range p {
			s += uint64(v)
		}
		return s
	}
	var got [4][]byte
	var readers []*call
	for i := range got {
		readers = append(readers, start("Read", func() (int, error) {
			var err error
			got[i], err = io.ReadAll(a)
			return len(got[i]), err
		}))
	}
	data := pattern(cfg.buffering / 4)
	send(t, b, data)
	must(t, "Close", b.Close())

	count, total := 0, uint64(0)
	for i, r := range readers {
		count += r.succeeds(t)
		total += sum(got[i])
	}
	wantCount(t, "the readers", count, len(data))
	if want := sum(data); total != want {
		t.Fatalf("the bytes read add up to %d, want %d", total, want)
	}
}

func (cfg config) testConcurrentWrites(t *testing.T, a, b net.Conn) {
	size := cfg.large()
	writers := make(map[byte]*call)
	for _, tag := range []byte("abc") {
		writers[tag] = startWrite(a, bytes.Repeat([]byte{tag}, size))
	}
	// With all of them under way, each has the chance to cut into another.
	for _, w := range writers {
		eventually(t, "Write to block or return", func() bool {
			return w.returned() || isParked(goroutineStates()[w.goroutine])
		})
	}
	for len(writers) > 0 {
		got := take(t, b, size)
		tag := got[0]
		w, pending := writers[tag]
		if !pending || bytes.Count(got, got[:1]) != size {
			t.Fatalf("concurrent Writes of %d bytes were interleaved", size)
		}
		wantCount(t, "Write", w.succeeds(t), size)
		delete(writers, tag)
	}
}

func (cfg config) testBuffering(t *testing.T, a, b net.Conn) {
	data := pattern(cfg.buffering)
	send(t, a, data)
	send(t, b, data)
	receive(t, a, data)
	receive(t, b, data)
}

// testSmallBuffers leaves a wide margin, since Linux doubles both sizes and a
// transport may have more on its way.
func testSmallBuffers(t *testing.T, a, b net.Conn) {
	const size, most = 64 << 10, 768 << 10
	must(t, "SetWriteBuffer", extended(t, a).SetWriteBuffer(size))
	must(t, "SetReadBuffer", extended(t, b).SetReadBuffer(size))
	data := pattern(2 * most)
	write := startWrite(a, data).blocked(t)
	must(t, "SetWriteDeadline", a.SetWriteDeadline(longAgo))
	n := write.fails(t, "write", os.ErrDeadlineExceeded)
	if n > most {
		t.Fatalf("Write took %d bytes ahead of the reader, with both buffers set to %d", n, size)
	}

	must(t, "SetWriteDeadline", a.SetWriteDeadline(time.Time{}))
	write = startWrite(a, data[n:])
	receive(t, b, data)
	wantCount(t, "Write", write.succeeds(t), len(data)-n)
}

// testHappensBefore shares a variable between two goroutines that only the
// connection orders. Methods of t take a lock, which would order them too and
// hide the race, so neither goroutine calls one.
func testHappensBefore(t *testing.T, a, b net.Conn) {
	const turns = 64
	shared := 0
	play := func(c net.Conn, first int) (int, error) {
		token := make([]byte, 1)
		for turn := first; turn < turns; turn += 2 {
			if turn > 0 {
				if _, err := c.Read(token); err != nil {
					return turn, err
				}
			}
			if shared != turn {
				c.Close() // Release the other player.
				return turn, fmt.Errorf("turn %d saw the value of turn %d", turn, shared)
			}
			shared++
			if _, err := c.Write(token); err != nil {
				return turn, err
			}
		}
		return turns, nil
	}
	odd := start("the second player", func() (int, error) { return play(b, 1) })
	even := start("the first player", func() (int, error) { return play(a, 0) })
	odd.succeeds(t)
	even.succeeds(t)
}
