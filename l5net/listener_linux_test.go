package l5net_test

import (
	"context"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/netutil"
	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/l5net"
)

func control(t *testing.T, c syscall.Conn, f func(fd int)) {
	raw, err := c.SyscallConn()
	require.NoError(t, err)
	require.NoError(t, raw.Control(func(fd uintptr) { f(int(fd)) }))
}

func TestAFailedRestartLeavesTheServerServing(t *testing.T) {
	ln := testenv.Listen(t, l5net.Listen, anyPort)
	waiting := testenv.Go(t, ln.Accept)
	file, err := ln.(interface{ File() (*os.File, error) }).File()
	require.NoError(t, err)
	successor := exec.Command("false")
	successor.ExtraFiles = []*os.File{file}
	require.ErrorAs(t, successor.Run(), new(*exec.ExitError))
	require.NoError(t, file.Close())

	testenv.OnSHM(t, testenv.Dial(t, l5net.Dial, ln.Addr().String()), waiting.Conn())
	for range 4 {
		client, server := dialDuringAccept(t, ln)
		testenv.OnSHM(t, client, server)
		testenv.Talk(t, client, server)
	}
	waiting = testenv.Go(t, ln.Accept)
	require.NoError(t, ln.Close())
	require.ErrorIs(t, waiting.Err(), net.ErrClosed)
}

// onRecord is a log handler that calls a function.
type onRecord struct {
	slog.Handler
	f func(slog.Record)
}

func (onRecord) Enabled(context.Context, slog.Level) bool        { return true }
func (h onRecord) Handle(_ context.Context, r slog.Record) error { h.f(r); return nil }

func TestACallbackMayCloseItsListener(t *testing.T) {
	for callback, configure := range map[string]func(func()) l5net.Config{
		"OnOutcome": func(f func()) l5net.Config { return l5net.Config{OnOutcome: func(l5net.Outcome) { f() }} },
		"Logger": func(f func()) l5net.Config {
			return l5net.Config{Logger: slog.New(onRecord{f: func(slog.Record) { f() }})}
		},
	} {
		for client, dial := range map[string]testenv.DialFunc{"plain": net.Dial, "l5net": l5net.Dial} {
			for _, kind := range []string{"bare", "wrapped"} {
				t.Run(callback+"/"+client+"/"+kind, func(t *testing.T) {
					inner := testenv.Listen(t, net.Listen, testenv.ReservePort(t).String())
					if kind == "wrapped" {
						inner = netutil.LimitListener(inner, 8)
					}
					listening, closed := make(chan net.Listener, 1), make(chan error, 1)
					lc := l5net.ListenConfig{Config: configure(func() { closed <- (<-listening).Close() })}
					ln := lc.Wrap(inner)
					listening <- ln
					accept := testenv.Go(t, ln.Accept)
					if c, err := dial("tcp", ln.Addr().String()); err == nil { // it may see the reset
						defer c.Close()
					}
					require.NoError(t, testenv.Await(t, closed))
					require.ErrorIs(t, accept.Err(), net.ErrClosed)
				})
			}
		}
	}
}

// As with http.Server.Close, whose lock a callback may want too.
func TestCloseDoesNotWaitForACallback(t *testing.T) {
	var server sync.Mutex
	entered := make(chan struct{})
	ln := listenWith(t, l5net.Config{OnOutcome: func(l5net.Outcome) {
		close(entered)
		server.Lock()
		defer server.Unlock()
	}})
	server.Lock()
	defer server.Unlock()
	testenv.OnSHM(t, testenv.Dial(t, l5net.Dial, ln.Addr().String()))
	testenv.Await(t, entered)
	require.NoError(t, ln.Close())
}

func readable(t *testing.T, ln net.Listener, wait time.Duration) (ready bool) {
	control(t, ln.(syscall.Conn), func(fd int) {
		n, err := 0, error(unix.EINTR)
		for err != nil {
			n, err = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, int(wait.Milliseconds()))
		}
		ready = n > 0
	})
	return ready
}

// With declared peers, a listener is always trying to accept ahead.
func TestAPolledListenerStaysReadableUntilAccept(t *testing.T) {
	for name, config := range map[string]l5net.Config{
		"by default":          {},
		"with declared peers": {Peers: []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}},
	} {
		t.Run(name, func(t *testing.T) {
			ln := listenWith(t, config)
			for range 20 {
				require.False(t, readable(t, ln, 0))
				testenv.OnSHM(t, testenv.Dial(t, l5net.Dial, ln.Addr().String()))
				require.True(t, readable(t, ln, testenv.Patience))
				for range 1000 {
					require.True(t, readable(t, ln, 0))
				}
				testenv.OnSHM(t, testenv.Dial(t, l5net.Dial, ln.Addr().String()))
				for range 2 {
					require.True(t, readable(t, ln, testenv.Patience))
					testenv.OnSHM(t, testenv.Accept(t, ln))
				}
			}
		})
	}
}

func TestAnInheritedListenerGetsOnlyClients(t *testing.T) {
	ln := testenv.Listen(t, l5net.Listen, anyPort)
	testenv.OnSHM(t, testenv.Dial(t, l5net.Dial, ln.Addr().String()))
	require.True(t, readable(t, ln, testenv.Patience))
	inherited := inherit(t, ln)
	defer inherited.Close()
	require.False(t, readable(t, inherited, 0))
	testenv.OnSHM(t, testenv.Accept(t, ln))
}

func TestDialsUpgradeAfterADuplicateHasAcceptedThePlaceholder(t *testing.T) {
	inner := testenv.Listen(t, net.Listen, anyPort)
	other := inherit(t, inner)
	defer other.Close()
	ln := wrap(t, inner)
	require.False(t, readable(t, ln, 0))
	testenv.OnSHM(t, testenv.Dial(t, l5net.Dial, ln.Addr().String()))
	testenv.Accept(t, other)
	testenv.OnSHM(t, testenv.Dial(t, l5net.Dial, ln.Addr().String()))
}

func TestAPollerGetsEveryDialOfABurst(t *testing.T) {
	ln := testenv.Listen(t, l5net.Listen, ":0")
	address := "127.0.0.1:" + portOf(ln.Addr())
	for range 10 {
		require.False(t, readable(t, ln, 0))
		dials := make([]*testenv.Call, 16)
		for i := range dials {
			dials[i] = testenv.GoDial(t, l5net.Dial, address)
		}
		for range dials {
			require.True(t, readable(t, ln, testenv.Patience))
			server := testenv.Accept(t, ln)
			testenv.OnSHM(t, server)
			testenv.Say(t, server, "served")
		}
		for _, dial := range dials {
			testenv.Hear(t, dial.Conn(), "served")
		}
	}
}

func TestSettingAListenersOptionMakesNoDialWait(t *testing.T) {
	ln := testenv.Listen(t, l5net.Listen, anyPort)
	control(t, ln.(syscall.Conn), func(fd int) { require.NoError(t, unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_KEEPALIVE, 1)) })
	for range 3 {
		testenv.OnSHM(t, testenv.Dial(t, l5net.Dial, ln.Addr().String()))
	}
}

func listenDeferring(t *testing.T, seconds int) net.Listener {
	lc := l5net.ListenConfig{Control: func(_, _ string, socket syscall.RawConn) error {
		return socket.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_DEFER_ACCEPT, seconds) })
	}}
	return testenv.Listen(t, func(network, address string) (net.Listener, error) {
		return lc.Listen(t.Context(), network, address)
	}, anyPort)
}

func TestDeferAccept(t *testing.T) {
	t.Run("a silent client is withheld, and delays no other", func(t *testing.T) {
		testenv.LeavesNothing(t)
		ln := listenDeferring(t, 600)
		silent, mute := testenv.Dial(t, net.Dial, ln.Addr().String()), testenv.Dial(t, net.Dial, ln.Addr().String())
		upgrades(t, l5net.Dial, ln)
		testenv.Say(t, silent, "at last")
		server := testenv.Accept(t, ln)
		testenv.OnTCP(t, l5net.ErrPlainPeer, server)
		testenv.Hear(t, server, "at last")

		require.NoError(t, ln.Close())
		_, err := mute.Read(make([]byte, 1))
		require.ErrorIs(t, err, syscall.ECONNRESET)
	})
	t.Run("a poller's Accept does not wait for it", func(t *testing.T) {
		ln := listenDeferring(t, 600)
		control(t, ln.(syscall.Conn), func(int) {})
		connect(t, net.Dial, ln)
	})
	t.Run("it is accepted when the time is up", func(t *testing.T) {
		ln := listenDeferring(t, 1)
		client := testenv.Dial(t, net.Dial, ln.Addr().String())
		server, err := ln.Accept() // testenv would set a deadline over any that is left
		require.NoError(t, err)
		defer server.Close()
		testenv.Talk(t, server, client)
	})
}

func TestAListenerWithCodeFromABubbleStaysOnTCP(t *testing.T) {
	for _, peers := range []string{"", "127.0.0.1"} {
		t.Setenv("L5NET_PEERS", peers)
		synctest.Test(t, func(t *testing.T) {
			outcomes := make(chan l5net.Outcome, 1)
			lc := l5net.ListenConfig{Config: l5net.Config{OnOutcome: func(o l5net.Outcome) { outcomes <- o }}}
			ln := lc.Wrap(netutil.LimitListener(testenv.Listen(t, net.Listen, anyPort), 1))
			defer ln.Close()
			client, server := dialDuringAccept(t, ln)
			testenv.Talk(t, client, server)
			assert.Equal(t, l5net.TCP, l5net.Inspect(client).Transport)
			assert.ErrorIs(t, (<-outcomes).Reason, l5net.ErrUnsupported)
		})
	}
}

func TestAListenerInABubbleHasARealDeadline(t *testing.T) {
	var ln net.Listener
	synctest.Test(t, func(t *testing.T) {
		var err error
		lc := l5net.ListenConfig{Config: l5net.Config{OnOutcome: func(l5net.Outcome) {}}}
		ln, err = lc.Listen(t.Context(), "tcp", anyPort)
		require.NoError(t, err)
		require.NoError(t, ln.(interface{ SetDeadline(time.Time) error }).SetDeadline(time.Now().Add(time.Millisecond)))
		_, err = ln.Accept()
		require.ErrorIs(t, err, os.ErrDeadlineExceeded)
	})
	require.NoError(t, ln.Close())
}

// t.Fatal in a callback does that, and a panic unwinds in the same way.
func TestAListenerOutlivesACallbackThatEndsItsGoroutine(t *testing.T) {
	for name, dial := range map[string]testenv.DialFunc{"Plain": net.Dial, "Upgraded": l5net.Dial} {
		t.Run(name, func(t *testing.T) {
			var called atomic.Bool
			ended := make(chan struct{})
			ln := listenWith(t, l5net.Config{OnOutcome: func(l5net.Outcome) {
				if !called.Swap(true) {
					defer close(ended)
					runtime.Goexit()
				}
			}})
			testenv.Dial(t, dial, ln.Addr().String())
			if name == "Plain" { // nothing else would fetch it
				go func() { _, _ = ln.Accept() }()
			}
			testenv.Await(t, ended)
			upgrades(t, l5net.Dial, ln)
		})
	}
}
