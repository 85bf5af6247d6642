package testenv

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/l5net"
)

// A Tunable is a connection with those of *net.TCPConn's methods that bear on its buffers.
type Tunable interface {
	net.Conn
	CloseWrite() error
	SetLinger(sec int) error
	SetReadBuffer(bytes int) error
	SetWriteBuffer(bytes int) error
}

var flowBytes = sync.OnceValue(func() []byte {
	b := make([]byte, 4*link.MaxDepth)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
})

// A Flow is one direction of a connection, whose reader reads only when it is told to.
type Flow struct {
	Writer, Reader Tunable

	t             *testing.T
	written, read int
}

// NewFlow returns the direction from writer to reader.
func NewFlow(t *testing.T, writer, reader net.Conn) *Flow {
	return &Flow{t: t, Writer: writer.(Tunable), Reader: reader.(Tunable)}
}

// Fill writes until a Write times out, and returns how many bytes are unread. On a busy
// machine it may stop early, so it proves only upper bounds.
func (f *Flow) Fill() (unread int) {
	f.t.Helper()
	for n := 1; n > 0; f.written += n {
		require.NoError(f.t, f.Writer.SetWriteDeadline(time.Now().Add(10*time.Millisecond)))
		var err error
		n, err = f.Writer.Write(flowBytes()[f.written:])
		require.ErrorIs(f.t, err, os.ErrDeadlineExceeded)
	}
	require.NoError(f.t, f.Writer.SetWriteDeadline(time.Now().Add(Patience)))
	return f.written - f.read
}

// Start begins a Write of size bytes. wait asserts that it succeeds.
func (f *Flow) Start(size int) (wait func()) {
	p, done := flowBytes()[f.written:][:size], make(chan error, 1)
	f.written += size
	go func() {
		_, err := f.Writer.Write(p)
		done <- err
	}()
	return func() {
		f.t.Helper()
		require.NoError(f.t, Await(f.t, done))
	}
}

// Block is Start for a Write that has no room. It returns once that sleeps.
func (f *Flow) Block(size int) (wait func()) {
	f.t.Helper()
	wait = f.Start(size)
	stacks := make([]byte, 1<<20)
	require.Eventually(f.t, func() bool {
		return bytes.Contains(stacks[:runtime.Stack(stacks, true)], []byte("(*halfConn).sleep("))
	}, Patience, time.Millisecond, "the Write did not wait")
	return wait
}

// Drain asserts that all that was written arrives.
func (f *Flow) Drain() {
	f.t.Helper()
	got := make([]byte, f.written-f.read)
	_, err := io.ReadFull(f.Reader, got)
	require.NoError(f.t, err)
	require.True(f.t, bytes.Equal(flowBytes()[f.read:f.written], got), "other bytes came")
	f.read = f.written
}

// Stream asserts that size more bytes get through.
func (f *Flow) Stream(size int) {
	f.t.Helper()
	wait := f.Start(size)
	f.Drain()
	wait()
}

// A BufferSuite checks that a transport obeys the budget and the buffer sizes.
type BufferSuite struct {
	Pair func(t *testing.T) (dialed, accepted net.Conn) // it asserts the transport

	// Depth is how much a lone connection buffers, and Slack by how much one may
	// exceed any bound.
	Depth, Slack int
}

// Run runs each check as a subtest.
func (s BufferSuite) Run(t *testing.T) {
	for name, check := range map[string]func(*testing.T){
		"Alone": s.alone, "Sizes": s.sizes, "RaisedReadBuffer": s.raisedReadBuffer, "StalledReaders": s.stalledReaders,
		"Floor": s.floor, "RaisedBudget": s.raisedBudget, "AbortedNeighbour": s.abortedNeighbour,
	} {
		t.Run(name, check)
	}
}

func (s BufferSuite) flow(t *testing.T) *Flow {
	dialed, accepted := s.Pair(t)
	return NewFlow(t, dialed, accepted)
}

func (BufferSuite) setBudget(t *testing.T, bytes int) {
	budget.ByProgram.Set(int64(bytes))
	t.Cleanup(func() { budget.ByProgram.Set(0) })
}

func (s BufferSuite) alone(t *testing.T) {
	f := s.flow(t)
	f.Start(s.Depth)()
	require.InDelta(t, s.Depth, l5net.Snapshot().BufferBytes, float64(s.Depth/8+s.Slack))
	f.Drain()
	require.Zero(t, l5net.Snapshot().BufferBytes)
}

func (s BufferSuite) sizes(t *testing.T) {
	for name, size := range map[string]struct{ write, read int }{
		"Write": {32 << 10, 0}, "Read": {0, 32 << 10}, "Both": {40 << 10, 40 << 10}, "Least": {1, 1},
	} {
		t.Run(name, func(t *testing.T) {
			dialed, accepted := s.Pair(t)
			for _, f := range []*Flow{NewFlow(t, dialed, accepted), NewFlow(t, accepted, dialed)} {
				if size.write > 0 {
					require.NoError(t, f.Writer.SetWriteBuffer(size.write))
				}
				if size.read > 0 {
					require.NoError(t, f.Reader.SetReadBuffer(size.read))
				}
				depth := link.Depth(size.write, size.read)
				f.Start(depth)()
				require.LessOrEqual(t, f.Fill(), depth+s.Slack)
				require.LessOrEqual(t, budget.Buffers.Used(), int64(depth+s.Slack))
				f.Stream(256 << 10)
				require.Zero(t, l5net.Snapshot().BufferBytes)
			}
		})
	}
}

func (s BufferSuite) raisedReadBuffer(t *testing.T) {
	f := s.flow(t)
	require.NoError(t, f.Reader.SetReadBuffer(1))
	unread := f.Fill()
	require.NoError(t, f.Reader.SetReadBuffer(link.MaxDepth))
	f.Start(s.Depth - unread)()
	f.Drain()
}

func (s BufferSuite) stalledReaders(t *testing.T) {
	const limit = 4 << 20
	healthy, stalled := s.flow(t), make([]*Flow, 10)
	for i := range stalled {
		stalled[i] = s.flow(t)
	}
	s.setBudget(t, limit)
	for _, f := range stalled {
		require.LessOrEqual(t, f.Fill(), limit/2+s.Slack, "one connection's share")
	}
	require.LessOrEqual(t, budget.Buffers.Used(), int64(limit*3/4+len(stalled)*(budget.Floor+s.Slack)))
	healthy.Stream(1 << 20)
	for _, f := range stalled {
		f.Stream(64 << 10)
	}
	require.Zero(t, l5net.Snapshot().BufferBytes)
}

func (s BufferSuite) floor(t *testing.T) {
	dialed, accepted := s.Pair(t)
	s.setBudget(t, 1)
	both := []*Flow{NewFlow(t, dialed, accepted), NewFlow(t, accepted, dialed)}
	for _, f := range both {
		for range 4 {
			f.Start(budget.Floor / 4)()
		}
	}
	for _, f := range both {
		require.LessOrEqual(t, f.Fill(), budget.Floor+s.Slack)
		f.Stream(512 << 10)
	}
}

func (s BufferSuite) raisedBudget(t *testing.T) {
	f := s.flow(t)
	s.setBudget(t, 1)
	wait := f.Block(s.Depth - f.Fill())
	s.setBudget(t, 64<<20)
	wait()
	f.Drain()
}

// abortedNeighbour leaves no more of the budget than its last quarter, until the neighbour goes.
func (s BufferSuite) abortedNeighbour(t *testing.T) {
	f, neighbour := s.flow(t), s.flow(t)
	neighbour.Start(s.Depth)()
	s.setBudget(t, int(l5net.Snapshot().BufferBytes)/3*4)
	wait := f.Block(s.Depth/2 - f.Fill())
	for _, c := range []Tunable{neighbour.Writer, neighbour.Reader} {
		require.NoError(t, c.SetLinger(0))
		require.NoError(t, c.Close())
	}
	wait()
	f.Drain()
	require.Zero(t, l5net.Snapshot().BufferBytes)
}
