package discover_test

import (
	"errors"
	"io"
	"net"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/netutil"
	"golang.org/x/sys/unix"

	"github.com/l5net/l5/internal/stream"
	"github.com/l5net/l5/internal/sys/netlink"
	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/internal/wire"
	"github.com/l5net/l5/l5net"
)

func reuseAddress(_, _ string, socket syscall.RawConn) (err error) {
	return errors.Join(socket.Control(func(fd uintptr) {
		err = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEADDR, 1)
	}), err)
}

// fromOnePort returns a dialer whose connections all have the same source.
func fromOnePort(t *testing.T) *net.Dialer {
	return &net.Dialer{LocalAddr: net.TCPAddrFromAddrPort(testenv.ReservePort(t)), Control: reuseAddress}
}

func TestADeadConnectionTakesNoKnock(t *testing.T) {
	t.Setenv("L5NET_TRANSPORTS", "shm,tcp")
	for name, wrap := range map[string]func(net.Listener) net.Listener{
		"bare":    func(ln net.Listener) net.Listener { return ln },
		"wrapped": func(ln net.Listener) net.Listener { return netutil.LimitListener(ln, 8) },
	} {
		t.Run(name, func(t *testing.T) {
			ln := l5net.Wrap(wrap(testenv.Listen(t, net.Listen, "127.0.0.1:0")))
			defer ln.Close()
			plain, lastWords := fromOnePort(t), []string{"", "GET /"}
			for _, text := range lastWords {
				dead := testenv.Dial(t, plain.Dial, ln.Addr().String())
				testenv.Say(t, dead, text)
				stream.Reset(dead)
			}
			d := l5net.Dialer{LocalAddr: plain.LocalAddr, Control: reuseAddress, Config: l5net.Config{Transports: []l5net.Transport{l5net.SHM}}}
			dial := testenv.GoDial(t, d.Dial, ln.Addr().String())
			if name == "bare" { // it takes connections ahead of Accept
				dial.Conn()
			} else {
				eventually(t, "the dial to connect", func() bool {
					return netlink.AwaitsAccept(wire.AddrPort(ln.Addr()), wire.AddrPort(plain.LocalAddr))
				})
			}
			for _, text := range lastWords {
				got, err := io.ReadAll(testenv.Accept(t, ln))
				require.Equal(t, text, string(got))
				require.ErrorIs(t, err, syscall.ECONNRESET)
			}
			server := testenv.Accept(t, ln)
			testenv.OnSHM(t, dial.Conn(), server)
			testenv.Talk(t, dial.Conn(), server)
		})
	}
}

// The listener claims a connection that is alive, and then dies. The dialer's
// own has the same addresses, and gets the hello.
func TestAHelloForAnEarlierConnectionIsReset(t *testing.T) {
	s := newServer(t)
	plain := fromOnePort(t)
	earlier := testenv.Dial(t, plain.Dial, s.Addr().String())
	knock := wire.Knock{Source: wire.AddrPort(plain.LocalAddr), Target: wire.AddrPort(s.Addr())}
	m := s.call()
	send(t, m.side, knock.Frame())
	claim, err := wire.ParseClaim(receive(t, m.side, wire.KindClaim))
	require.NoError(t, err)
	stream.Reset(earlier)

	m.tcp = testenv.Dial(t, plain.Dial, s.Addr().String())
	m.greet(wire.Hello{Source: knock.Source, Target: knock.Target, Token: claim.Token, Door: s.door}.Frame())
	got, err := io.ReadAll(testenv.Accept(t, s))
	require.Empty(t, got)
	require.ErrorIs(t, err, syscall.ECONNRESET)
	m.wasReset()
	s.healthy()
}

func TestAWrappedMultipathConnectionTakesItsKnock(t *testing.T) {
	ln := l5net.Wrap(netutil.LimitListener(testenv.Listen(t, net.Listen, ":0"), 8))
	defer ln.Close()
	var d l5net.Dialer
	for _, multipath := range []bool{false, true} {
		d.SetMultipathTCP(multipath)
		accept := testenv.Go(t, ln.Accept)
		address := &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: ln.Addr().(*net.TCPAddr).Port}
		testenv.OnSHM(t, testenv.Dial(t, d.Dial, address.String()), accept.Conn())
	}
}
