package rdmaconn_test

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/rdma/sizing"
	"github.com/l5net/l5/internal/test/strictdev"
	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/internal/wire"
	"github.com/l5net/l5/l5net"
	"github.com/l5net/l5/rdmaconn"
)

func pipeline(t *testing.T) { t.Setenv("L5NET_RDMA_PIPELINE", "1") }

// onEachDevice runs test on private queues and on shared ones.
func onEachDevice(t *testing.T, test func(t *testing.T, fabric *strictdev.Fabric)) {
	installed := func(t *testing.T, o strictdev.Options) {
		fabric := install(t, o)
		leavePlenty(t)
		test(t, fabric)
	}
	inEachMode(t, installed)
	inEachSharedQueue(t, installed)
}

func exitBecomesClean(t *testing.T, c net.Conn) {
	t.Helper()
	require.Eventually(t, func() bool { return !resetsOnExit(t, c) }, testenv.Patience, time.Millisecond)
}

// carried returns the stream's bytes that m has received.
func (m *mock) carried() string {
	m.collect()
	var text strings.Builder
	for _, message := range m.received {
		if p, body, err := wire.ParsePacket(message); err == nil && p.Kind == wire.PacketData {
			text.Write(body)
		}
	}
	return text.String()
}

func TestThePipelineSettingIsChecked(t *testing.T) {
	t.Setenv("L5NET_RDMA_PIPELINE", "maybe")
	_, err := l5net.Listen("tcp", anyPort)
	require.ErrorContains(t, err, "L5NET_RDMA_PIPELINE")
	listen(t, l5net.Config{RDMAPipeline: true})
}

func TestAPipelinedWriteResetsOnExitOnlyUntilItArrives(t *testing.T) {
	pipeline(t)
	onEachDevice(t, func(t *testing.T, fabric *strictdev.Fabric) {
		a, b := pair(t)
		for _, writes := range []int{1, 3} { // by itself, and in a burst
			release := fabric.Hold()
			for range writes {
				testenv.Say(t, a, "x")
				require.True(t, resetsOnExit(t, a))
			}
			release()
			testenv.Hear(t, b, strings.Repeat("x", writes))
			exitBecomesClean(t, a)
		}
	})
}

func TestEachEndChoosesForItself(t *testing.T) {
	fabric := install(t, roce)
	config := onlyRDMA
	config.RDMAPipeline = true
	a, b := connect(t, listen(t, onlyRDMA), config)
	onRDMA(t, a, b)
	defer fabric.Hold()()
	testenv.Say(t, a, "x")
	require.NoError(t, b.SetWriteDeadline(time.Now().Add(10*time.Millisecond)))
	_, err := b.Write([]byte("x"))
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)
}

// The mock returns no credit, like a stopped process.
func TestSmallWritesShareMessagesWhenCreditsRunShort(t *testing.T) {
	pipeline(t)
	for name, end := range map[string]func(net.Conn) error{
		"Close":      net.Conn.Close,
		"CloseWrite": func(c net.Conn) error { return c.(interface{ CloseWrite() error }).CloseWrite() },
	} {
		t.Run(name, func(t *testing.T) {
			fabric := install(t, roce)
			ln := listen(t, declared)
			m := newMock(t, fabric, ln)
			c := m.commit(ln)
			const writes = mockWindow / 2 * (wire.ProbeSize - wire.PacketHeaderSize) / 64
			line := strings.Repeat("x", 64)
			for range writes {
				testenv.Say(t, c, line)
			}
			require.True(t, resetsOnExit(t, c))
			require.NoError(t, end(c))
			require.Equal(t, strings.Repeat(line, writes), m.carried())
		})
	}
}

func TestAPeerThatPipelinesGetsAWideWindowAtOnce(t *testing.T) {
	fabric := install(t, roce)
	leavePlenty(t)
	ln := listen(t, declared)
	m := newMock(t, fabric, ln)
	m.probeFlags = wire.FlagPipelines
	m.commit(ln)
	require.EqualValues(t, sizing.PipelinedWindow, m.granted())
}

func TestAnOpenMessageNeedsNoFurtherCall(t *testing.T) {
	pipeline(t)
	onEachDevice(t, func(t *testing.T, _ *strictdev.Fabric) {
		a, b := pair(t)
		require.NoError(t, b.(testenv.Tunable).SetReadBuffer(1)) // so that credits stop
		require.NoError(t, a.(testenv.Tunable).SetWriteBuffer(1))
		const writes = 150
		line := strings.Repeat("x", 100)
		for range writes {
			testenv.Say(t, a, line)
		}
		testenv.Hear(t, b, strings.Repeat(line, writes))
		exitBecomesClean(t, a)
	})
}

func TestCloseWriteConfirmsPipelinedWrites(t *testing.T) {
	pipeline(t)
	onEachDevice(t, func(t *testing.T, fabric *strictdev.Fabric) {
		a, b := pair(t)
		release := fabric.Hold()
		testenv.Say(t, a, "one")
		testenv.Say(t, a, "two")
		before := fabric.Counters()
		done := make(chan error, 1)
		go func() { done <- a.(interface{ CloseWrite() error }).CloseWrite() }()
		require.Eventually(t, func() bool { return fabric.Counters().Since(before).Sends > 0 }, testenv.Patience, time.Millisecond)
		release()
		require.NoError(t, testenv.Await(t, done))
		require.False(t, resetsOnExit(t, a))
		testenv.Hear(t, b, "onetwo")
		testenv.HearEOF(t, b)
	})
}

func TestBytesOutliveACloseThatGivesUp(t *testing.T) {
	pipeline(t)
	defer rdmaconn.SetCloseTimeout(time.Millisecond)()
	onEachDevice(t, func(t *testing.T, fabric *strictdev.Fabric) {
		testenv.LeavesNothing(t)
		a, b := pair(t)
		release := fabric.Hold()
		testenv.Say(t, a, "a last word")
		require.NoError(t, a.Close())
		release()
		testenv.Hear(t, b, "a last word")
		testenv.HearEOF(t, b)
		require.True(t, fabric.AwaitQueues(1, testenv.Patience))
	})
}

func TestCloseWriteSaysWhenItGivesUp(t *testing.T) {
	pipeline(t)
	defer rdmaconn.SetCloseTimeout(time.Millisecond)()
	fabric := install(t, roce)
	a, b := pair(t)
	release := fabric.Hold()
	testenv.Say(t, a, "a last word")
	require.ErrorIs(t, a.(interface{ CloseWrite() error }).CloseWrite(), syscall.ETIMEDOUT)
	require.True(t, resetsOnExit(t, a))
	release()
	testenv.Hear(t, b, "a last word")
	testenv.HearEOF(t, b)
}

func TestOpenMessagesLeaveThePoolToStreams(t *testing.T) {
	pipeline(t)
	fabric := install(t, sharing)
	leavePlenty(t)
	shareAll(t)
	streaming := pairs(t, 1)[0]
	ln := listen(t, declared)
	for range 40 { // more than half of the pool's first buffers
		c := newMock(t, fabric, ln).commit(ln)
		for range mockWindow/2 + 1 {
			testenv.Say(t, c, "x")
		}
	}
	fabric.Settle()
	defer fabric.Hold()()
	testenv.Say(t, streaming[0], string(make([]byte, 32<<10)))
}

func TestReadFromReportsBytesThatWereLost(t *testing.T) {
	fabric := install(t, roce)
	a, _ := pair(t)
	defer fabric.Hold()()
	source, feed := io.Pipe()
	copied := start(func([]byte) (int, error) {
		_, err := io.Copy(a, source)
		return 0, err
	}, nil)
	for _, text := range []string{"lost", ""} { // the second returns once the first is queued
		_, err := feed.Write([]byte(text))
		require.NoError(t, err)
	}
	fabric.PortDown()
	_, err := a.Read(make([]byte, 1))
	require.ErrorIs(t, err, syscall.ECONNRESET)
	require.NoError(t, feed.Close())
	require.ErrorIs(t, testenv.Await(t, copied), syscall.ECONNRESET)
}

// drained closes its channel at the end of its Reader.
type drained struct {
	io.Reader
	done chan struct{}
}

func (d drained) Read(p []byte) (int, error) {
	n, err := d.Reader.Read(p)
	if err != nil {
		close(d.done)
	}
	return n, err
}

func TestReadFromWaitsOnce(t *testing.T) {
	onEachDevice(t, func(t *testing.T, fabric *strictdev.Fabric) {
		a, b := pair(t)
		for _, want := range []error{nil, os.ErrDeadlineExceeded} {
			release := fabric.Hold()
			source := drained{iotest.OneByteReader(strings.NewReader("ab")), make(chan struct{})}
			copied := start(func([]byte) (int, error) {
				n, err := io.Copy(a, source)
				assert.EqualValues(t, 2, n)
				return 0, err
			}, nil)
			testenv.Await(t, source.done)
			require.True(t, resetsOnExit(t, a))
			if want == nil {
				require.Empty(t, copied)
				release()
				require.NoError(t, testenv.Await(t, copied))
				require.False(t, resetsOnExit(t, a))
			} else {
				require.NoError(t, a.SetWriteDeadline(time.Unix(1, 0)))
				require.ErrorIs(t, testenv.Await(t, copied), want)
				release()
				exitBecomesClean(t, a)
			}
			testenv.Hear(t, b, "ab")
		}
	})
}

func TestWritePollsForItsAcknowledgementWithPollingOff(t *testing.T) {
	t.Setenv("L5NET_SPIN", "off")
	fabric := install(t, roce)
	a, _ := pair(t)
	// The acknowledgement comes just after the post's own poll, and makes no event.
	defer fabric.WithholdEvents()()
	release := sync.OnceFunc(fabric.Hold())
	fabric.Preempt(func() {
		fabric.Before(func(strictdev.Verb) {
			release()
			fabric.Settle()
		})
	})
	testenv.Say(t, a, "x")
}

func TestAFenceThatCompletesLateStallsNoWrite(t *testing.T) {
	pipeline(t)
	fabric := install(t, iwarp)
	a, b := pair(t)
	testenv.Say(t, b, "credits")
	testenv.Hear(t, a, "credits")
	fabric.Settle()
	release := fabric.Hold()
	before := fabric.Counters()
	testenv.Say(t, a, "x")
	require.Greater(t, fabric.Counters().Fences, before.Fences)

	// A queue's worth of sends overtakes that fence, and their Write has more.
	more := make([]byte, 1<<20)
	written := start(a.Write, more)
	require.Eventually(t, func() bool { return fabric.Counters().Sends-before.Sends > sizing.PipelinedWindow }, testenv.Patience, time.Millisecond)
	release()
	testenv.Hear(t, b, "x"+string(more))
	require.NoError(t, testenv.Await(t, written))
}

func TestWritesOfAnySizeArriveInOrder(t *testing.T) {
	for name, on := range map[string]string{"Default": "0", "Pipelined": "1"} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("L5NET_RDMA_PIPELINE", on)
			onEachDevice(t, func(t *testing.T, _ *strictdev.Fabric) {
				a, b := pair(t)
				sent := make([]byte, 3<<20)
				source := rand.NewChaCha8([32]byte{14})
				_, _ = source.Read(sent)
				written := start(func(rest []byte) (_ int, err error) {
					for random := rand.New(source); len(rest) > 0 && err == nil; {
						n := min(len(rest), 1+random.IntN(1<<random.IntN(18)))
						if random.IntN(4) == 0 {
							_, err = io.Copy(a, iotest.HalfReader(bytes.NewReader(rest[:n])))
						} else {
							_, err = a.Write(rest[:n])
						}
						rest = rest[n:]
					}
					return 0, err
				}, sent)
				testenv.Hear(t, b, string(sent))
				require.NoError(t, testenv.Await(t, written))
			})
		})
	}
}
