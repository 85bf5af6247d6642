package rdmaconn_test

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/test/strictdev"
	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/internal/wire"
	"github.com/l5net/l5/l5net"
)

func TestDeviceFailureIsNeverEOF(t *testing.T) {
	for name, fail := range map[string]func(*strictdev.Fabric){
		"port down":   (*strictdev.Fabric).PortDown,
		"queue error": (*strictdev.Fabric).FailQueues,
	} {
		t.Run(name, func(t *testing.T) {
			fabric := install(t, roce)
			a, b := pair(t)
			testenv.Say(t, a, "this arrived")
			release := fabric.Hold()
			defer release()
			read, write := start(a.Read, make([]byte, 1)), start(a.Write, []byte("this did not"))
			fail(fabric)
			assert.ErrorIs(t, testenv.Await(t, read), syscall.ECONNRESET)
			assert.ErrorIs(t, testenv.Await(t, write), syscall.ECONNRESET)

			require.NoError(t, a.Close())
			got, err := io.ReadAll(b)
			assert.Equal(t, "this arrived", string(got))
			assert.ErrorIs(t, err, syscall.ECONNRESET)
			_, err = b.Read(make([]byte, 1))
			assert.ErrorIs(t, err, syscall.ECONNRESET)
		})
	}
}

func TestCloseRightAfterWriteLosesNothing(t *testing.T) {
	inEachMode(t, func(t *testing.T, o strictdev.Options) {
		fabric := install(t, o)
		a, b := pair(t)
		text := string(make([]byte, 1<<20))
		testenv.Say(t, a, text)
		require.NoError(t, a.Close())
		require.True(t, fabric.AwaitQueues(1, testenv.Patience))
		testenv.Hear(t, b, text)
		testenv.HearEOF(t, b)
	})
}

// lossyListener drops each TCP segment that starts with a commit. Its address
// leads to no door, so the handshake travels in band, as between hosts.
type lossyListener struct {
	net.Listener
	t       *testing.T
	sockets chan syscall.RawConn
}

func (lossyListener) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 99), Port: 1} }

func (l lossyListener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	const dataOffset, kindOffset = 12, uint32(len(wire.Magic) + 1)
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_B | unix.BPF_ABS, K: dataOffset},
		{Code: unix.BPF_ALU | unix.BPF_RSH | unix.BPF_K, K: 2},
		{Code: unix.BPF_MISC | unix.BPF_TAX},
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_LEN},
		{Code: unix.BPF_JMP | unix.BPF_JGT | unix.BPF_X, Jf: 3}, // no payload
		{Code: unix.BPF_LD | unix.BPF_B | unix.BPF_IND, K: kindOffset},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: uint32(wire.KindCommit), Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: 0},
		{Code: unix.BPF_RET | unix.BPF_K, K: 1 << 20},
	}
	raw, _ := c.(*net.TCPConn).SyscallConn()
	l.sockets <- raw
	return c, raw.Control(func(fd uintptr) {
		program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
		assert.NoError(l.t, unix.SetsockoptSockFprog(int(fd), unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &program))
	})
}

func TestCloseOutlivesALostCommit(t *testing.T) {
	install(t, roce)
	inner := testenv.Listen(t, net.Listen, anyPort)
	lossy := lossyListener{inner, t, make(chan syscall.RawConn, 1)}
	lc, d := l5net.ListenConfig{Config: declared}, l5net.Dialer{Config: declared}
	ln := lc.Wrap(lossy)
	defer ln.Close()
	accept := testenv.Go(t, ln.Accept)

	a := testenv.Dial(t, d.Dial, inner.Addr().String())
	testenv.Say(t, a, "a last word")
	require.NoError(t, a.Close())
	require.NoError(t, testenv.Await(t, lossy.sockets).Control(func(fd uintptr) {
		assert.NoError(t, unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_DETACH_FILTER, 0))
	}))

	b := accept.Conn()
	onRDMA(t, a, b)
	testenv.Hear(t, b, "a last word")
	testenv.HearEOF(t, b)
}

// resetsOnExit reports whether the end of the process would reset c's TCP socket.
func resetsOnExit(t *testing.T, c net.Conn) (resets bool) {
	raw, err := c.(syscall.Conn).SyscallConn()
	require.NoError(t, err)
	require.NoError(t, raw.Control(func(fd uintptr) {
		linger, err := unix.GetsockoptLinger(int(fd), unix.SOL_SOCKET, unix.SO_LINGER)
		require.NoError(t, err)
		resets = linger.Onoff != 0
	}))
	return resets
}

func TestATimedOutWriteResetsOnExitOnlyUntilItArrives(t *testing.T) {
	test := func(t *testing.T, o strictdev.Options) {
		fabric := install(t, o)
		a, b := pair(t)
		for _, size := range []int{10, 1 << 20} { // it waits for the device, or for room
			release := fabric.Hold()
			n, err := 0, error(nil)
			for n == 0 { // the deadline may pass before the Write begins
				require.NoError(t, a.SetWriteDeadline(time.Now().Add(time.Millisecond)))
				n, err = a.Write(make([]byte, size))
				require.ErrorIs(t, err, os.ErrDeadlineExceeded)
			}
			require.True(t, resetsOnExit(t, a))
			release()
			testenv.Hear(t, b, string(make([]byte, n)))
			require.Eventually(t, func() bool { return !resetsOnExit(t, a) }, testenv.Patience, time.Millisecond)
		}
	}
	inEachMode(t, test)
	inEachSharedQueue(t, test)
}

func TestAConnectionFromABubbleServesOutsideIt(t *testing.T) {
	install(t, roce)
	var ln net.Listener
	var a, b net.Conn
	synctest.Test(t, func(t *testing.T) {
		var err error
		ln, err = (&l5net.ListenConfig{Config: onlyRDMA}).Listen(t.Context(), "tcp", anyPort)
		require.NoError(t, err)
		a, err = (&l5net.Dialer{Config: onlyRDMA, Timeout: testenv.Patience}).Dial("tcp", ln.Addr().String())
		require.NoError(t, err)
		b, err = ln.Accept()
		require.NoError(t, err)
		testenv.Talk(t, a, b)
	})
	onRDMA(t, a, b)
	testenv.Talk(t, a, b)
	require.NoError(t, errors.Join(a.Close(), b.Close(), ln.Close()))
}
