package soak

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/l5net/l5/l5net"
)

// A header opens a session. In an exchange, both ends then send their bytes and a
// half-close. In an eviction, one end writes until it times out, and resets.
type header struct {
	Start            int64
	Dialer, Answerer part
	Sure             bool // neither end will be killed
}

// A part is what one end does in a session.
type part struct {
	Sends                   int64
	WriteBuffer, ReadBuffer int32         // 0 is not set
	EvictsAfter             time.Duration // 0 is never

	StallsAt int64 // after reading so many bytes
	Stall    time.Duration
	Leaves   bool // after the stall it closes, and reads no more
}

func (p part) evicts() bool { return p.EvictsAfter > 0 }

// upTo returns a value of any of the highest magnitudes below limit.
func upTo[T ~int32 | ~int64](limit T, magnitudes int) T {
	return rand.N(limit >> rand.IntN(magnitudes))
}

func oneIn(n int) bool { return rand.IntN(n) == 0 }

func newPart() (p part) {
	if oneIn(8) {
		p.WriteBuffer = 1 + upTo[int32](256<<10, 10)
	}
	if oneIn(8) {
		p.ReadBuffer = 1 + upTo[int32](256<<10, 10)
	}
	return p
}

func newExchange() header {
	h := header{Dialer: newPart(), Answerer: newPart()}
	plan := func(writer, reader *part) {
		most := int64(16 << 20)
		if writer.WriteBuffer > 0 || reader.ReadBuffer > 0 {
			most = 1 << 20 // on a busy machine, each refill can wait for a time slice
		}
		if writer.Sends = upTo(most, 20); oneIn(64) {
			reader.StallsAt, reader.Stall = rand.Int64N(writer.Sends+1), upTo(500*time.Millisecond, 8)
		}
	}
	plan(&h.Dialer, &h.Answerer)
	plan(&h.Answerer, &h.Dialer)
	return h
}

// newEviction mostly has the writer time out during the stall, and sometimes once
// the reader has gone on or left.
func newEviction() header {
	writer, reader := newPart(), newPart()
	reader.StallsAt, reader.Stall, reader.Leaves = upTo[int64](8<<20, 20), time.Millisecond+upTo(time.Second, 4), oneIn(4)
	writer.EvictsAfter = 1 + rand.N(reader.Stall*9/8)
	if oneIn(2) {
		return header{Dialer: writer, Answerer: reader}
	}
	return header{Dialer: reader, Answerer: writer}
}

// A tcpLike connection has these methods of a *net.TCPConn, whatever carries it.
type tcpLike interface {
	net.Conn
	CloseWrite() error
	SetLinger(sec int) error
	SetReadBuffer(bytes int) error
	SetWriteBuffer(bytes int) error
}

// play does one end's part. The caller closes conn.
func (h header) play(conn net.Conn, own, other part) error {
	c := conn.(tcpLike)
	if err := own.setBuffers(c); err != nil {
		return err
	}
	out, in := &pattern{start: h.Start + own.Sends}, &pattern{start: h.Start + other.Sends}
	switch {
	case own.evicts():
		return own.evict(c, out, other.Leaves)
	case other.evicts():
		return own.beEvicted(c, in)
	}
	return own.exchange(c, out, in, other.Sends)
}

func (p part) setBuffers(c tcpLike) (err error) {
	// TCP crawls from one time-out to the next if a buffer shrinks below a segment.
	if l5net.Inspect(c).Transport == l5net.TCP {
		return nil
	}
	if p.WriteBuffer > 0 {
		err = c.SetWriteBuffer(int(p.WriteBuffer))
	}
	if p.ReadBuffer > 0 {
		err = errors.Join(err, c.SetReadBuffer(int(p.ReadBuffer)))
	}
	return err
}

// receive is in.receive with the stall. It returns nil early if the reader leaves.
func (p part) receive(c net.Conn, in *pattern, total int64) error {
	if err := in.receive(c, p.StallsAt); err != nil {
		return err
	}
	if time.Sleep(p.Stall); p.Leaves {
		return nil
	}
	return in.receive(c, total)
}

// exchange reads to the end, since a close with unread bytes would be a reset, and
// could drop what this end has sent.
func (p part) exchange(c tcpLike, out, in *pattern, total int64) error {
	sent := make(chan error, 1)
	go func() {
		err := out.send(c, p.Sends)
		if err == nil {
			err = c.CloseWrite()
		}
		sent <- err
	}()
	err := p.receive(c, in, total+1)
	switch {
	case err == nil:
		err = fmt.Errorf("%w: more than the %d that were sent", errWrong, total)
	case errors.Is(err, io.EOF) && in.done == total:
		err = nil
	default:
		err = fmt.Errorf("after reading %d of %d bytes: %w", in.done, total, err)
	}
	return errors.Join(err, <-sent)
}

// evict has one deadline for all its writes, so that the session ends in a reset
// however the stall and the stops fall.
func (p part) evict(c tcpLike, out *pattern, readerLeaves bool) error {
	_ = c.SetWriteDeadline(time.Now().Add(p.EvictsAfter))
	err := out.send(c, endless)
	if errors.Is(err, os.ErrDeadlineExceeded) || readerLeaves && peerIsGone(err) {
		return c.SetLinger(0)
	}
	return fmt.Errorf("after writing %d bytes: %w", out.done, err)
}

// beEvicted expects a prefix of the stream, and then a reset. Only a writer that is
// killed may give EOF.
func (p part) beEvicted(c net.Conn, in *pattern) error {
	if err := p.receive(c, in, endless); err != nil && !errors.Is(err, syscall.ECONNRESET) {
		return fmt.Errorf("after reading %d bytes, in place of a reset: %w", in.done, err)
	}
	return nil
}

// peerIsGone reports whether a Write's error says so.
func peerIsGone(err error) bool {
	return errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET)
}
