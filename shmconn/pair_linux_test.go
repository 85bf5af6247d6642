package shmconn

import (
	"bytes"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/handshake"
	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/peering"
	"github.com/l5net/l5/internal/stream"
	"github.com/l5net/l5/internal/sys/sock"
	"github.com/l5net/l5/internal/wire"
)

const capacity = link.MaxDepth

func sessions(t *testing.T) (dialer, listener handshake.Session) {
	a, b, err := sock.Pair()
	require.NoError(t, err)
	t.Cleanup(a.Close)
	t.Cleanup(b.Close)
	t.Cleanup(peering.Sweep)
	return handshake.Session{Side: a}, handshake.Session{Side: b, Origin: peering.Origin{Set: new(peering.Set)}}
}

// A side is one end of a handshake that is about to commit.
type side struct {
	handshake.Pending
	socket *sock.Unix
}

func pendings(t *testing.T) (dialer, listener side) {
	a, b := sessions(t)
	dialer.socket, listener.socket = a.Side.(*sock.Unix), b.Side.(*sock.Unix)
	terms, offered, err := (driver{}).Offer(b)
	require.NoError(t, err)
	terms.FD, err = unix.FcntlInt(uintptr(terms.FD), unix.F_DUPFD_CLOEXEC, 0)
	require.NoError(t, err)
	dialer.Pending, err = (driver{}).Join(t.Context(), a, terms)
	require.NoError(t, err)
	listener.Pending = offered
	return dialer, listener
}

// An end is a connection, the link under it, and its peering's socket.
type end struct {
	net.Conn
	link *watched
	bell int
}

func commit(t *testing.T, s side) end { return newEnd(t, s.Commit(), s.socket.FD()) }

// next returns another connection in the peering of dialer and listener.
func next(t *testing.T, dialer, listener end) (a, b end) {
	announced, err := dialer.link.slot.Announce(wire.Knock{}, false)
	require.NoError(t, err)
	claimed, err := listener.link.slot.Set.Find(wire.Knock{})[0].Claim(false)
	require.NoError(t, err)
	won, _ := announced.Settle()
	require.True(t, won)
	return newEnd(t, driver{}.Resume(announced), dialer.bell), newEnd(t, driver{}.Resume(claimed), listener.bell)
}

func newEnd(t *testing.T, committed link.Link, bell int) end {
	c, ok := committed.(*conn)
	require.True(t, ok)
	l := &watched{conn: c, sleeping: [2]chan struct{}{make(chan struct{}, 1), make(chan struct{}, 1)}}
	tcp, _ := net.Pipe()
	e := end{Conn: stream.New(l, link.SHM, tcp, "tcp"), link: l, bell: bell}
	t.Cleanup(func() { _ = e.Close() })
	return e
}

func pair(t *testing.T) (dialer, listener end) {
	a, b := pendings(t)
	return commit(t, a), commit(t, b)
}

// watched tells a test when a direction goes to sleep, and can make every wait do so.
type watched struct {
	*conn
	mustPark bool             // polling finds nothing
	armed    [2]atomic.Bool   // since the last try
	unlooked [2]atomic.Bool   // since the last Arm
	sleeping [2]chan struct{} // a direction has armed, looked again, and will sleep
}

func (w *watched) TryRead(p []byte) (int, error) {
	w.armed[link.Read].Store(false)
	return w.conn.TryRead(p)
}

func (w *watched) TryWrite(p []byte) (int, error) {
	w.armed[link.Write].Store(false)
	return w.conn.TryWrite(p)
}

func (w *watched) Arm(d link.Dir) {
	w.conn.Arm(d)
	w.armed[d].Store(true)
	w.unlooked[d].Store(true)
}

func (w *watched) Ready(d link.Dir) bool {
	ready := w.conn.Ready(d)
	if !w.armed[d].Load() {
		return ready && !w.mustPark
	}
	if w.unlooked[d].Swap(false) && !ready {
		select {
		case w.sleeping[d] <- struct{}{}:
		default:
		}
	}
	return ready
}

// payload has no zero, which is what a freed page reads as.
func payload(size int) []byte { return bytes.Repeat([]byte("0123456"), size/7+1)[:size] }

func send(t *testing.T, c net.Conn, p []byte) {
	t.Helper()
	_, err := c.Write(p)
	require.NoError(t, err)
}

func receive(t *testing.T, c net.Conn, want []byte) {
	t.Helper()
	got := make([]byte, len(want))
	_, err := io.ReadFull(c, got)
	require.NoError(t, err)
	require.True(t, bytes.Equal(want, got), "the bytes differ")
}

func transfer(t *testing.T, from, to net.Conn, size int) {
	t.Helper()
	p := payload(size)
	send(t, from, p)
	receive(t, to, p)
}

// start runs a Read or a Write of size bytes beside the test.
func start(call func([]byte) (int, error), size int) <-chan error {
	done := make(chan error, 1)
	go func() {
		_, err := call(make([]byte, size))
		done <- err
	}()
	return done
}

func await[T comparable](t *testing.T, event <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-event:
	case <-time.After(30 * time.Second):
		t.Fatal("a wake-up was lost")
	}
	return v
}

// blockBoth leaves a Read and a Write asleep on e, the one in direction first
// at the bell and the other behind it.
func blockBoth(t *testing.T, e end, first link.Dir) (calls [2]<-chan error) {
	send(t, e, make([]byte, capacity))
	for _, d := range []link.Dir{first, 1 - first} {
		calls[d] = start([...]func([]byte) (int, error){link.Read: e.Read, link.Write: e.Write}[d], 1)
		await(t, e.link.sleeping[d])
	}
	return calls
}
