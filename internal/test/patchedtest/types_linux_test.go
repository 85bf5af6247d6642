//go:build patched

package patchedtest

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/l5net"
)

var listens = map[string]func(t *testing.T) (net.Listener, error){
	"Listen":    func(*testing.T) (net.Listener, error) { return net.Listen("tcp", anyPort) },
	"Wildcard":  func(*testing.T) (net.Listener, error) { return net.ListenTCP("tcp4", nil) },
	"ListenTCP": func(*testing.T) (net.Listener, error) { return net.ListenTCP("tcp", loopback(0)) },
	"WithoutMultipath": func(t *testing.T) (net.Listener, error) {
		var lc net.ListenConfig
		lc.SetMultipathTCP(false)
		return lc.Listen(t.Context(), "tcp", anyPort)
	},
	"WithAControlThatLeadsToIt": func(t *testing.T) (ln net.Listener, err error) {
		lc := net.ListenConfig{Control: func(string, string, syscall.RawConn) error { runtime.KeepAlive(&ln); return nil }}
		return lc.Listen(t.Context(), "tcp", anyPort)
	},
	"FileListener": func(t *testing.T) (net.Listener, error) {
		first := closing(net.ListenTCP("tcp", loopback(0)))(t)
		defer first.Close()
		file := closing(first.File())(t)
		defer file.Close()
		return net.FileListener(file)
	},
}

var dials = map[string]func(t *testing.T, to *net.TCPAddr) (net.Conn, error){
	"Dial":    func(_ *testing.T, to *net.TCPAddr) (net.Conn, error) { return net.Dial("tcp", to.String()) },
	"DialTCP": func(_ *testing.T, to *net.TCPAddr) (net.Conn, error) { return net.DialTCP("tcp", nil, to) },
	"DialTCPFrom": func(_ *testing.T, to *net.TCPAddr) (net.Conn, error) {
		return net.DialTCP("tcp4", loopback(0), to)
	},
	"DialTCPToNoIP": func(_ *testing.T, to *net.TCPAddr) (net.Conn, error) {
		return net.DialTCP("tcp", nil, &net.TCPAddr{Port: to.Port})
	},
	"DialTCPFromIPv4ToAnIPv6Wildcard": func(_ *testing.T, to *net.TCPAddr) (net.Conn, error) {
		return net.DialTCP("tcp", loopback(0), &net.TCPAddr{IP: net.IPv6unspecified, Port: to.Port})
	},
	"Dialer.DialTCP": func(t *testing.T, to *net.TCPAddr) (net.Conn, error) {
		return new(net.Dialer).DialTCP(t.Context(), "tcp", netip.AddrPort{}, to.AddrPort())
	},
	"Multipath": func(_ *testing.T, to *net.TCPAddr) (net.Conn, error) {
		var d net.Dialer
		d.SetMultipathTCP(true)
		return d.Dial("tcp", to.String())
	},
}

func loopback(port int) *net.TCPAddr {
	return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1).To4(), Port: port}
}

func TestEachWayInGivesTheRealTypesUpgraded(t *testing.T) {
	for listenName, listen := range listens {
		for dialName, dial := range dials {
			t.Run(listenName+"/"+dialName, func(t *testing.T) {
				ln := closing(listen(t))(t).(*net.TCPListener)
				var dialed net.Conn
				dialErr := make(chan error)
				go func() { // FileListener's takes nothing ahead of Accept
					var err error
					dialed, err = dial(t, loopback(ln.Addr().(*net.TCPAddr).Port))
					dialErr <- err
				}()
				accepted := closing(ln.AcceptTCP())(t)
				require.NoError(t, <-dialErr)
				defer dialed.Close()
				require.NoError(t, check(dialed, l5net.SHM))
				require.NoError(t, check(accepted, l5net.SHM))
				require.Equal(t, dialed.LocalAddr().String(), accepted.RemoteAddr().String())
				talk(t, dialed, accepted)
			})
		}
	}
}

func TestAFileListenerLeavesConnectionsForTheFile(t *testing.T) {
	// No other test has this address, whose silence the dialer will remember.
	first := closing(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 1, 0, 1)}))(t)
	file := closing(first.File())(t)
	require.NoError(t, first.Close())
	second := closing(net.FileListener(file))(t)
	dialed := closing(net.Dial("tcp", second.Addr().String()))(t)
	require.ErrorIs(t, l5net.Inspect(dialed).Reason, l5net.ErrNoAnswer)
	require.NoError(t, second.Close())
	talk(t, dialed, closing(closing(net.FileListener(file))(t).Accept())(t))
}

func TestOtherNetworksAreUntouched(t *testing.T) {
	ln := closing(net.Listen("unix", t.TempDir()+"/socket"))(t)
	inherited := closing(net.FileListener(closing(ln.(*net.UnixListener).File())(t)))(t)
	require.IsType(t, new(net.UnixListener), inherited)
	dialed := closing(net.Dial("unix", ln.Addr().String()))(t)
	require.IsType(t, new(net.UnixConn), dialed)
	talk(t, dialed, closing(inherited.Accept())(t))
}

func TestErrorsHaveTheRealType(t *testing.T) {
	ln := closing(net.ListenTCP("tcp", loopback(0)))(t)
	address, file := ln.Addr().(*net.TCPAddr), closing(ln.File())(t)
	failures := func() []error {
		_, byDial := net.Dial("tcp", address.String())
		c, byDialTCP := net.DialTCP("tcp", nil, address)
		require.Nil(t, c)
		return []error{byDial, byDialTCP}
	}

	t.Run("BadSetting", func(t *testing.T) {
		t.Setenv("L5NET_SPIN", "nonsense")
		_, byListen := net.Listen("tcp", anyPort)
		inherited, byFile := net.FileListener(file)
		require.Nil(t, inherited)
		for _, err := range append(failures(), byListen, byFile) {
			require.IsType(t, new(net.OpError), err)
			require.ErrorContains(t, err, "L5NET_SPIN")
		}
	})
	t.Run("Refused", func(t *testing.T) {
		require.NoError(t, errors.Join(ln.Close(), file.Close()))
		for _, err := range failures() {
			require.EqualError(t, err, "dial tcp "+address.String()+": connect: connection refused")
			require.ErrorIs(t, err.(*net.OpError).Err, syscall.ECONNREFUSED) //nolint:errorlint // as callers do
		}
		c, err := ln.Accept()
		require.True(t, c == nil, "a nil pointer in an interface")
		require.ErrorIs(t, err, net.ErrClosed)
		require.Equal(t, net.ErrClosed, ln.SetDeadline(time.Time{}))
	})
	t.Run("Strict", func(t *testing.T) {
		t.Setenv("L5NET_TRANSPORTS", "tcp")
		address = closing(net.ListenTCP("tcp", loopback(0)))(t).Addr().(*net.TCPAddr)
		t.Setenv("L5NET_TRANSPORTS", "shm")
		for _, err := range failures() {
			require.IsType(t, new(net.OpError), err)
			require.ErrorIs(t, err, l5net.ErrPlainPeer)
		}
	})
}

func TestFileFailsOnlyOnAnUpgradedConnectionAndLosesNothing(t *testing.T) {
	onEachTransport(t, func(t *testing.T, a, b *net.TCPConn) {
		file, err := a.File()
		if l5net.Inspect(a).Transport == l5net.TCP {
			talk(t, closing(net.FileConn(closing(file, err)(t)))(t), b)
			return
		}
		require.IsType(t, new(net.OpError), err)
		require.ErrorIs(t, err, errors.ErrUnsupported)
		require.ErrorContains(t, err, "L5NET_TRANSPORTS=tcp")
		talk(t, a, b)
	})
}

// A declared peer that stays silent is watched for a late hello, by a type of l5net's own.
func TestAWatchedConnectionHasTheRealTypeAndAFile(t *testing.T) {
	t.Setenv("L5NET_PEERS", "127.0.0.1")
	ln := closing(net.Listen("tcp", anyPort))(t)
	t.Setenv("L5NET_PEERS", "")
	t.Setenv("L5NET_TRANSPORTS", "tcp")
	dialed := closing(net.Dial("tcp", ln.Addr().String()))(t)
	accepted := closing(ln.Accept())(t)
	require.NoError(t, check(accepted, l5net.TCP))
	require.ErrorIs(t, l5net.Inspect(accepted).Reason, l5net.ErrPlainPeer)
	talk(t, dialed, accepted)

	_, err := (&net.Buffers{[]byte("a"), []byte("b")}).WriteTo(accepted)
	require.NoError(t, err)
	got := make([]byte, 3)
	n, err := dialed.Read(got)
	require.NoError(t, err)
	require.Equal(t, "ab", string(got[:n]))
	talk(t, dialed, closing(net.FileConn(closing(accepted.(*net.TCPConn).File())(t)))(t))
}

func TestADroppedListenerIsCollected(t *testing.T) {
	for name, listen := range listens {
		t.Run(name, func(t *testing.T) {
			ln, err := listen(t)
			require.NoError(t, err)
			address := ln.Addr().(*net.TCPAddr)
			for { // until its port is free
				runtime.GC()
				again, err := net.ListenTCP("tcp4", address)
				if err == nil {
					require.NoError(t, again.Close())
					return
				}
				require.ErrorIs(t, err, syscall.EADDRINUSE)
			}
		})
	}
}

func TestNilAndZeroValuesFailAsEver(t *testing.T) {
	_, err := new(net.TCPConn).Read(make([]byte, 1))
	require.ErrorIs(t, err, syscall.EINVAL)
	_, err = (*net.TCPListener)(nil).Accept()
	require.ErrorIs(t, err, syscall.EINVAL)
	require.ErrorIs(t, l5net.Inspect((*net.TCPConn)(nil)).Reason, l5net.ErrUnknownConn)
	_, err = net.FileListener(closing(os.Open(os.DevNull))(t))
	require.ErrorIs(t, err, syscall.ENOTSOCK)
}
