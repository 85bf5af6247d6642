package stream_test

import (
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/stream"
	"github.com/l5net/l5/internal/test/strictdev"
	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/l5net"
)

var seeds = flag.Uint64("seeds", 200, "how many scripts TestDifferential runs")

type conn interface {
	net.Conn
	syscall.Conn
	io.ReaderFrom
	io.WriterTo
	CloseRead() error
	CloseWrite() error
	SetLinger(sec int) error
}

// A subject is a transport that a script can run on.
type subject struct {
	name      string
	transport l5net.Transport
	device    *strictdev.Options

	// heard reports whether what the peer has done has reached c. Waiting for
	// that after each step leaves nothing to timing.
	heard func(c conn, v, peer view) bool
}

var (
	control  = subject{"TCP", l5net.TCP, nil, socketHeard}
	subjects = []subject{
		{"shm", l5net.SHM, nil, linkHeard},
		{"unix", l5net.Unix, nil, linkHeard},
		{"RoCE", l5net.RDMA, &strictdev.Options{Inline: 96}, queueHeard},
		{"by hand", l5net.RDMA, &strictdev.Options{NoAddress: true}, queueHeard},
		{"iWARP", l5net.RDMA, &strictdev.Options{Inline: 80, IWARP: true}, queueHeard},
	}
)

func linkHeard(c conn, v, _ view) bool { return !v.reset || stream.Refuses(c.(*stream.Conn), nil) }

// A write can leave before the peer's close has been polled. It then does not
// count as the one that succeeds after a close, as on TCP across a network.
func queueHeard(c conn, v, _ view) bool {
	return !v.reset || stream.Refuses(c.(*stream.Conn), noise[:1])
}

func socketHeard(c conn, v, peer view) (heard bool) {
	raw, _ := c.SyscallConn()
	_ = raw.Control(func(fd uintptr) {
		info, _ := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)
		unread, _ := unix.IoctlGetInt(int(fd), unix.SIOCINQ)
		switch ended := peer.writeShut || peer.closed; {
		case v.reset, ended && v.writeShut:
			heard = info.State == unix.BPF_TCP_CLOSE
		case ended:
			heard = info.State == unix.BPF_TCP_CLOSE_WAIT
		default:
			heard = unread == v.unread
		}
	})
	return heard
}

// TestDifferential runs random scripts on TCP and on each transport, and
// compares every call's count, bytes and error.
func TestDifferential(t *testing.T) {
	tcp := control.connector(t)
	want := make([][]string, *seeds)
	for seed := range *seeds {
		want[seed] = control.run(t, tcp(), seed)
	}
	for _, s := range subjects {
		t.Run(s.name, func(t *testing.T) {
			connect := s.connector(t)
			for seed := range *seeds {
				got := s.run(t, connect(), seed)
				for i, line := range want[seed] {
					require.Equal(t, line, got[i], "seed %d, after:\n%s", seed, strings.Join(got[:i], "\n"))
				}
			}
		})
	}
}

func (s subject) connector(t *testing.T) func() [2]conn {
	if s.device != nil {
		strictdev.Install(t, *s.device)
	}
	config := l5net.Config{Transports: []l5net.Transport{s.transport}}
	lc, d := l5net.ListenConfig{Config: config}, l5net.Dialer{Config: config}
	ln, err := lc.Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = ln.Close() })
	return func() (ends [2]conn) {
		for i, c := range []net.Conn{testenv.Dial(t, d.Dial, ln.Addr().String()), testenv.Accept(t, ln)} {
			require.Equal(t, s.transport, l5net.Inspect(c).Transport)
			ends[i] = c.(conn)
		}
		return ends
	}
}

var noise = func() []byte {
	p := make([]byte, 2<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(p)
	return p
}()

// run returns a line for each call of a script.
func (s subject) run(t *testing.T, ends [2]conn, seed uint64) (log []string) {
	defer ends[0].Close()
	defer ends[1].Close()
	var started [2]<-chan string
	for i, step := range script(seed) {
		c, peer := ends[step.end], ends[1-step.end]
		if step.verb == startRead {
			started[step.end] = goRead(c, step.size)
			continue
		}
		log = append(log, fmt.Sprintf("%v: %s", step, perform(t, c, peer, step, noise[i*997:][:step.size])))
		for end, v := range step.after {
			if step.wakes[end] {
				log = append(log, fmt.Sprintf("%c: the started read: %s", 'a'+end, testenv.Await(t, started[end])))
			}
			heard := func() bool { return v.closed || s.heard(ends[end], v, step.after[1-end]) }
			if !heard() {
				require.Eventually(t, heard, testenv.Patience, time.Millisecond, "seed %d, after:\n%s", seed, strings.Join(log, "\n"))
			}
		}
	}
	return log
}

func perform(t *testing.T, c, peer conn, s step, data []byte) string {
	patient := time.Now().Add(testenv.Patience)
	deadline := patient
	if s.size == 1 {
		deadline = time.Unix(1, 0)
	}
	switch s.verb {
	case read:
		return readAll(readerOf(c, s.way), s.size)
	case readInVain:
		_ = c.SetReadDeadline(time.Now().Add(50 * time.Microsecond))
		defer c.SetReadDeadline(patient) //nolint:errcheck // c is open
		return readAll(readerOf(c, s.way), s.size)
	case write:
		return send(t, c, s, data)
	case transfer:
		got := goRead(peer, s.size)
		return send(t, c, s, data) + "; read " + <-got
	case drain:
		return drainAll(t, c, s)
	case fill:
		return fillAndEmpty(t, c, peer, s.way)
	case readDeadline:
		return describe(c.SetReadDeadline(deadline))
	case writeDeadline:
		return describe(c.SetWriteDeadline(deadline))
	case linger:
		return describe(c.SetLinger(-s.size))
	case closeRead:
		return describe(c.CloseRead())
	case closeWrite:
		return describe(c.CloseWrite())
	}
	return describe(c.Close())
}

// readAll hides how a stream is cut into reads, which TCP does not promise.
func readAll(c io.Reader, size int) string {
	p := make([]byte, size)
	done, err := c.Read(p)
	for n := 0; err == nil && done < size; done += n {
		n, err = c.Read(p[done:])
	}
	return fmt.Sprintf("%d %08x %s", done, crc32.ChecksumIEEE(p[:done]), describe(err))
}

func goRead(c conn, size int) <-chan string {
	got := make(chan string, 1)
	go func() { got <- readAll(c, size) }()
	return got
}

// describe gives all of an error but its addresses.
func describe(err error) string {
	if op := (*net.OpError)(nil); errors.As(err, &op) {
		return fmt.Sprintf("%T %s %s: %v (timeout %t)", err, op.Op, op.Net, op.Err, op.Timeout())
	}
	return fmt.Sprintf("%v (EOF %t)", err, err == io.EOF) //nolint:errorlint // EOF must be bare
}
