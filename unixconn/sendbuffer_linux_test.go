package unixconn_test

import (
	"errors"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/budget"
	"github.com/l5net/l5/internal/link"
	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/l5net"
)

// slack is the kernel's bookkeeping, and the piece of a write that takes a socket past its size.
var slack = 48<<10 + 2*os.Getpagesize()

// loneDepth is what net.core.wmem_max leaves of link.MaxDepth.
func loneDepth(t *testing.T) int {
	text, err := os.ReadFile("/proc/sys/net/core/wmem_max")
	require.NoError(t, err)
	most, err := strconv.Atoi(strings.TrimSpace(string(text)))
	require.NoError(t, err)
	return min(most, link.MaxDepth)
}

func TestBuffers(t *testing.T) {
	testenv.BufferSuite{Pair: pair, Depth: loneDepth(t), Slack: slack}.Run(t)
}

func TestSmallWritesGoAsDeep(t *testing.T) {
	const size = 4 << 10
	f := flow(t)
	for range loneDepth(t) / size {
		f.Start(size)()
	}
	f.Drain()
}

func TestASpentBudgetMeansTCP(t *testing.T) {
	spent := budget.Buffers.Limit() + 1
	budget.Buffers.Add(spent)
	defer budget.Release(spent)
	dialed, accepted := connect(t, l5net.Listen)
	require.Equal(t, l5net.TCP, l5net.Inspect(dialed).Transport)
	require.ErrorIs(t, l5net.Inspect(dialed).Why(l5net.Unix), l5net.ErrLimit)
	testenv.Talk(t, dialed, accepted)
}

func TestRoomThatIsNotInUseGoesToARefusedWriter(t *testing.T) {
	idle, f, depth := flow(t), flow(t), loneDepth(t)
	idle.Stream(depth)
	budget.ByProgram.Set(budget.Buffers.Used() / 3 * 4)
	defer budget.ByProgram.Set(0)
	f.Start(depth / 2)()
	f.Drain()
}

func TestRaisingTheWriteBufferReachesABlockedWrite(t *testing.T) {
	f := flow(t)
	require.NoError(t, f.Writer.SetWriteBuffer(1))
	wait := f.Block(loneDepth(t) - f.Fill())
	require.NoError(t, f.Writer.SetWriteBuffer(link.MaxDepth))
	wait()
	f.Drain()
}

func TestLoweringTheWriteBufferTakesRoomBack(t *testing.T) {
	f := flow(t)
	f.Stream(loneDepth(t))
	require.NoError(t, f.Writer.SetWriteBuffer(1))
	require.LessOrEqual(t, f.Fill(), link.Depth(1, 0)+slack)
	f.Drain()
}

func TestAPeersReadBufferCannotRaiseTheDepth(t *testing.T) {
	f := flow(t)
	require.NoError(t, f.Writer.SetWriteBuffer(1))
	require.NoError(t, f.Reader.SetReadBuffer(link.MaxDepth))
	require.LessOrEqual(t, f.Fill(), link.Depth(1, 0)+slack)
	f.Drain()
}

func TestRecountsStallNoWriter(t *testing.T) {
	f, stop := flow(t), make(chan struct{})
	var counting sync.WaitGroup
	defer counting.Wait()
	defer close(stop)
	counting.Go(func() {
		for {
			select {
			case <-stop:
				return
			default:
				l5net.Snapshot()
			}
		}
	})
	for range 16 {
		f.Start(loneDepth(t) / 4)()
		f.Drain()
	}
}

func TestRawWritesObeyTheBudget(t *testing.T) {
	writer, reader := pair(t)
	budget.ByProgram.Set(1)
	defer budget.ByProgram.Set(0)
	raw, err := writer.(syscall.Conn).SyscallConn()
	require.NoError(t, err)
	block, total := make([]byte, 64<<10), 0
	write := func(fd uintptr) bool {
		var n int
		n, err = syscall.Write(int(fd), block)
		total += max(n, 0)
		return err == nil
	}
	for !errors.Is(err, syscall.EAGAIN) {
		require.NoError(t, raw.Write(func(fd uintptr) bool { write(fd); return true }))
		require.LessOrEqual(t, total, budget.Floor+slack)
	}

	budget.ByProgram.Set(0)
	require.NoError(t, raw.Write(write))
	_, err = io.ReadFull(reader, make([]byte, total))
	require.NoError(t, err)
}

func TestUnreadBytesStayCountedAfterClose(t *testing.T) {
	for name, c := range map[string]struct {
		prepare func(f *testenv.Flow)
		want    error
	}{
		"clean":        {func(*testenv.Flow) {}, nil},
		"SetLinger":    {func(f *testenv.Flow) { require.NoError(t, f.Writer.SetLinger(0)) }, syscall.ECONNRESET},
		"unread bytes": {func(f *testenv.Flow) { testenv.Say(t, f.Reader, "ignored") }, syscall.ECONNRESET},
	} {
		t.Run(name, func(t *testing.T) {
			f, size := flow(t), loneDepth(t)
			f.Start(size)()
			c.prepare(f)
			require.NoError(t, f.Writer.Close())
			require.GreaterOrEqual(t, l5net.Snapshot().BufferBytes, int64(size))

			n, err := io.Copy(io.Discard, f.Reader)
			require.ErrorIs(t, err, c.want)
			require.EqualValues(t, size, n)
			require.NoError(t, f.Reader.Close())
			require.Eventually(t, func() bool { return budget.Descriptors.Used()+budget.Buffers.Used() == 0 }, testenv.Patience, time.Millisecond)
		})
	}
}
