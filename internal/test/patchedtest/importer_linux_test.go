//go:build patched

package patchedtest

import (
	"crypto/tls"
	"net"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/netutil"

	"github.com/l5net/l5/l5net"
)

func only(transports ...l5net.Transport) l5net.Config { return l5net.Config{Transports: transports} }

// made returns how many connections the process has counted since the call.
func made() func() map[l5net.Transport]int64 {
	before := l5net.Snapshot().Connections
	return func() map[l5net.Transport]int64 {
		since := map[l5net.Transport]int64{}
		for transport, n := range l5net.Snapshot().Connections {
			if n > before[transport] {
				since[transport] = n - before[transport]
			}
		}
		return since
	}
}

func TestAProgramsOwnCallsKeepTheirConfigAndCountOnce(t *testing.T) {
	for _, transport := range []l5net.Transport{l5net.SHM, l5net.Unix, l5net.TCP} {
		t.Run("Dial/"+transport.String(), func(t *testing.T) {
			counts, d := made(), l5net.Dialer{Config: only(transport)}
			ln := closing(net.Listen("tcp", anyPort))(t)
			dialed, accepted := closing(d.Dial("tcp", ln.Addr().String()))(t), closing(ln.Accept())(t)
			require.NoError(t, check(accepted, transport))
			talk(t, dialed, accepted)
			require.Equal(t, map[l5net.Transport]int64{transport: 2}, counts())
		})
		t.Run("Listen/"+transport.String(), func(t *testing.T) {
			counts, lc := made(), l5net.ListenConfig{Config: only(transport)}
			ln := closing(lc.Listen(t.Context(), "tcp", anyPort))(t)
			dialed, accepted := closing(net.Dial("tcp", ln.Addr().String()))(t), closing(ln.Accept())(t)
			require.NoError(t, check(dialed, transport))
			require.Equal(t, transport, l5net.Inspect(tls.Client(dialed, nil)).Transport)
			talk(t, dialed, accepted)
			require.Equal(t, map[l5net.Transport]int64{transport: 2}, counts())
		})
	}
}

func TestWrapTakesOverFromPackageNet(t *testing.T) {
	for name, between := range map[string]func(net.Listener) net.Listener{
		"Bare":    func(ln net.Listener) net.Listener { return ln },
		"Wrapped": func(ln net.Listener) net.Listener { return netutil.LimitListener(ln, 5) },
	} {
		for _, transport := range []l5net.Transport{l5net.SHM, l5net.Unix, l5net.TCP} {
			t.Run(name+"/"+transport.String(), func(t *testing.T) {
				var outcomes atomic.Int32
				counts, lc := made(), l5net.ListenConfig{Config: only(transport)}
				lc.Config.OnOutcome = func(l5net.Outcome) { outcomes.Add(1) }
				inner := closing(net.Listen("tcp", anyPort))(t)
				ln := lc.Wrap(between(inner))
				defer ln.Close()
				for range 3 {
					arrived := make(chan func(testing.TB) net.Conn)
					go func() { arrived <- closing(ln.Accept()) }()
					dialed := closing(net.Dial("tcp", ln.Addr().String()))(t)
					accepted := (<-arrived)(t)
					require.NoError(t, check(dialed, transport))
					require.Equal(t, transport, l5net.Inspect(accepted).Transport)
					talk(t, dialed, accepted)
				}
				require.EqualValues(t, 3, outcomes.Load())
				require.Equal(t, map[l5net.Transport]int64{transport: 6}, counts())

				require.NoError(t, inner.Close())
				_, err := ln.Accept()
				require.ErrorIs(t, err, net.ErrClosed)
			})
		}
	}
}

func TestWrapKeepsAConnectionThatCameFirst(t *testing.T) {
	inner := closing(net.Listen("tcp", anyPort))(t)
	first := closing(net.Dial("tcp", inner.Addr().String()))(t)
	ln := l5net.Wrap(inner)
	defer ln.Close()
	for _, dialed := range []net.Conn{first, closing(net.Dial("tcp", ln.Addr().String()))(t)} {
		accepted := closing(ln.Accept())(t)
		require.NoError(t, check(dialed, l5net.SHM))
		require.Equal(t, l5net.SHM, l5net.Inspect(accepted).Transport)
		talk(t, dialed, accepted)
	}
}
