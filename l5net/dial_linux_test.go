package l5net_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/l5net"
)

// connect returns both ends of a working connection. It dials before it
// accepts, which must not matter.
func connect(t *testing.T, dial testenv.DialFunc, ln net.Listener) (client, server net.Conn) {
	t.Helper()
	client = testenv.Dial(t, dial, ln.Addr().String())
	server = testenv.Accept(t, ln)
	testenv.Talk(t, client, server)
	return client, server
}

func upgrades(t *testing.T, dial testenv.DialFunc, ln net.Listener) (client, server net.Conn) {
	t.Helper()
	client, server = connect(t, dial, ln)
	testenv.OnSHM(t, client, server)
	return client, server
}

func portOf(a net.Addr) string { return strconv.Itoa(a.(*net.TCPAddr).Port) }

func TestDialFunctions(t *testing.T) {
	for name, dial := range map[string]testenv.DialFunc{
		"Dial":        l5net.Dial,
		"zero Dialer": new(l5net.Dialer).Dial,
		"DialTimeout": func(network, address string) (net.Conn, error) {
			return l5net.DialTimeout(network, address, testenv.Patience)
		},
		"DialContext, whose context ends before the connection": func(network, address string) (net.Conn, error) {
			ctx, cancel := context.WithCancel(context.Background())
			defer cancel()
			return l5net.DialContext(ctx, network, address)
		},
		"multipath": func(network, address string) (net.Conn, error) {
			var d l5net.Dialer
			d.SetMultipathTCP(true)
			return d.Dial(network, address)
		},
	} {
		t.Run(name, func(t *testing.T) { upgrades(t, dial, testenv.Listen(t, l5net.Listen, anyPort)) })
	}
}

func TestAddresses(t *testing.T) {
	for _, c := range []struct{ listenOn, listenAt, dialOn, dialAt string }{
		{"tcp", "127.0.0.1", "tcp", "127.0.0.1"},
		{"tcp4", "127.0.0.1", "tcp4", "127.0.0.1"},
		{"tcp", "127.0.0.1", "tcp", "::ffff:127.0.0.1"},
		{"tcp", "127.0.0.1", "tcp", "0.0.0.0"},
		{"tcp", "127.0.0.1", "tcp", "::"}, // the first attempt is refused
		{"tcp", "127.0.0.2", "tcp", "127.0.0.2"},
		{"tcp", "::1", "tcp", "::1"},
		{"tcp6", "::1", "tcp6", "::1"},
		{"tcp", "localhost", "tcp", "localhost"},
		{"tcp", "", "tcp", "localhost"},
		{"tcp", "", "tcp", "127.0.0.1"},
		{"tcp", "", "tcp", "127.0.0.2"},
		{"tcp", "", "tcp", "::1"},
		{"tcp", "", "tcp", "::"}, // what ln.Addr() says
		{"tcp", "", "tcp", ""},
		{"tcp", "", "tcp6", ""},
		{"tcp", "", "tcp", "0.0.0.0"},
		{"tcp", "0.0.0.0", "tcp", "127.0.0.1"},
		{"tcp4", "", "tcp", "0.0.0.0"},
		{"tcp4", "", "tcp", "127.0.0.2"},
		{"tcp6", "", "tcp", "::"},
		{"tcp6", "", "tcp", "::1"},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			ln, err := l5net.Listen(c.listenOn, net.JoinHostPort(c.listenAt, "0"))
			require.NoError(t, err)
			defer ln.Close()
			client, server := upgrades(t, func(string, string) (net.Conn, error) {
				return l5net.Dial(c.dialOn, net.JoinHostPort(c.dialAt, portOf(ln.Addr())))
			}, ln)
			require.Equal(t, client.LocalAddr().String(), server.RemoteAddr().String())
			require.Equal(t, client.RemoteAddr().String(), server.LocalAddr().String())

			for conn, network := range map[net.Conn]string{client: c.dialOn, server: c.listenOn} {
				require.NoError(t, conn.Close())
				var op *net.OpError
				require.ErrorAs(t, conn.Close(), &op)
				require.Equal(t, network, op.Net, "errors name the network, as in package net")
			}
		})
	}
}

func TestIPv6OnlyListenerLeavesIPv4Alone(t *testing.T) {
	plain := testenv.Listen(t, net.Listen, anyPort)
	six, err := l5net.Listen("tcp6", ":"+portOf(plain.Addr()))
	require.NoError(t, err)
	defer six.Close()
	client, _ := connect(t, l5net.Dial, plain)
	testenv.OnTCP(t, l5net.ErrPlainPeer, client)
}

func TestLocalAddr(t *testing.T) {
	freePort := func() int {
		ln := testenv.Listen(t, net.Listen, ":0")
		defer ln.Close()
		return ln.Addr().(*net.TCPAddr).Port
	}
	for _, c := range []struct {
		local, target string
		withPort      bool
	}{
		{"127.0.0.3", "127.0.0.1", false},
		{"127.0.0.3", "127.0.0.1", true},
		{"127.0.0.3", "0.0.0.0", false}, // the kernel connects to the source
		{"::1", "::1", false},
		{"::1", "::1", true},
		{"", "127.0.0.2", false},
		{"", "127.0.0.2", true},
		{"0.0.0.0", "::1", true},
		{"::", "127.0.0.1", true},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			ln := testenv.Listen(t, l5net.Listen, ":0")
			local := &net.TCPAddr{IP: net.ParseIP(c.local)}
			if c.withPort {
				local.Port = freePort()
			}
			d := l5net.Dialer{LocalAddr: local}
			_, server := upgrades(t, func(network, _ string) (net.Conn, error) {
				return d.Dial(network, net.JoinHostPort(c.target, portOf(ln.Addr())))
			}, ln)
			seen := server.RemoteAddr().(*net.TCPAddr)
			if local.IP != nil && !local.IP.IsUnspecified() {
				require.Equal(t, c.local, seen.IP.String())
			}
			if c.withPort {
				require.Equal(t, local.Port, seen.Port)
			}
		})
	}
}

func TestDialFailsAsPackageNetDoes(t *testing.T) {
	ln := testenv.Listen(t, l5net.Listen, anyPort)
	open := ln.Addr().String()
	// A connected socket keeps a port at which nothing listens.
	client, _ := upgrades(t, l5net.Dial, ln)
	for name, c := range map[string]struct {
		network, address string
		local            net.Addr
		timeout          time.Duration
		deadline         time.Time
	}{
		"refused":                {network: "tcp", address: client.LocalAddr().String()},
		"no port":                {network: "tcp", address: "127.0.0.1"},
		"no port, from an IP":    {network: "tcp", address: "127.0.0.1", local: &net.TCPAddr{}},
		"no port of that name":   {network: "tcp", address: "127.0.0.1:-", local: &net.TCPAddr{}},
		"unknown network":        {network: "tcp5", address: open},
		"wrong family":           {network: "tcp6", address: open},
		"past time-out":          {network: "tcp", address: open, timeout: -1},
		"past deadline":          {network: "tcp", address: open, deadline: time.Unix(1, 0)},
		"local port in use":      {network: "tcp", address: open, local: ln.Addr()},
		"local port too large":   {network: "tcp", address: open, local: &net.TCPAddr{Port: 1 << 16}},
		"local address cut":      {network: "tcp", address: open, local: &net.TCPAddr{IP: net.IP{127, 0, 1}}},
		"local of another type":  {network: "tcp", address: open, local: &net.UDPAddr{}},
		"local of the other net": {network: "tcp4", address: open, local: &net.TCPAddr{IP: net.IPv6loopback}},
	} {
		t.Run(name, func(t *testing.T) {
			_, want := (&net.Dialer{LocalAddr: c.local, Timeout: c.timeout, Deadline: c.deadline}).Dial(c.network, c.address)
			require.Error(t, want)
			_, got := (&l5net.Dialer{LocalAddr: c.local, Timeout: c.timeout, Deadline: c.deadline}).Dial(c.network, c.address)
			require.EqualError(t, got, want.Error())
			require.IsType(t, want, got)
		})
	}
}

func TestControl(t *testing.T) {
	type key struct{}
	var calls []string
	control := func(network, address string, _ syscall.RawConn) error {
		calls = append(calls, "Control "+network+" "+address)
		return nil
	}
	lc := l5net.ListenConfig{Control: control}
	ln, err := lc.Listen(t.Context(), "tcp", anyPort)
	require.NoError(t, err)
	defer ln.Close()
	target := ln.Addr().String()

	d := l5net.Dialer{Control: control}
	upgrades(t, d.Dial, ln)

	d.ControlContext = func(ctx context.Context, _, _ string, _ syscall.RawConn) error {
		calls = append(calls, fmt.Sprint("ControlContext ", ctx.Value(key{})))
		return nil
	}
	upgrades(t, func(network, address string) (net.Conn, error) {
		return d.DialContext(context.WithValue(t.Context(), key{}, "value"), network, address)
	}, ln)
	require.Equal(t, []string{"Control tcp4 " + anyPort, "Control tcp4 " + target, "ControlContext value"}, calls)

	veto := errors.New("veto")
	d.ControlContext = func(context.Context, string, string, syscall.RawConn) error { return veto }
	require.ErrorIs(t, testenv.GoDial(t, d.Dial, target).Err(), veto)
}

func TestControlThatBinds(t *testing.T) {
	d := l5net.Dialer{Control: func(_, _ string, c syscall.RawConn) (err error) {
		_ = c.Control(func(fd uintptr) { err = syscall.Bind(int(fd), &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 9}}) })
		return err
	}}
	_, server := upgrades(t, d.Dial, testenv.Listen(t, l5net.Listen, anyPort))
	require.Contains(t, server.RemoteAddr().String(), "127.0.0.9:")
}

func TestOtherNetworksGoToPackageNet(t *testing.T) {
	t.Setenv("L5NET_TRANSPORTS", "nonsense") // not even read
	ln, err := l5net.Listen("unix", t.TempDir()+"/s")
	require.NoError(t, err)
	defer ln.Close()
	require.IsType(t, &net.UnixListener{}, ln)
	require.Same(t, ln, l5net.Wrap(ln))
	client, server := connect(t, func(_, address string) (net.Conn, error) { return l5net.Dial("unix", address) }, ln)
	require.IsType(t, &net.UnixConn{}, client)
	for _, c := range []net.Conn{client, server, tls.Client(client, nil)} {
		require.Equal(t, l5net.Unix, l5net.Inspect(c).Transport)
		require.ErrorIs(t, l5net.Inspect(c).Reason, l5net.ErrUnsupported)
		require.ErrorIs(t, l5net.Inspect(c).Why(l5net.SHM), l5net.ErrUnsupported)
	}

	packets, err := new(l5net.ListenConfig).ListenPacket(t.Context(), "udp", anyPort)
	require.NoError(t, err)
	defer packets.Close()
	udp, err := l5net.Dial("udp", packets.LocalAddr().String())
	require.NoError(t, err)
	defer udp.Close()
	require.IsType(t, &net.UDPConn{}, udp)
	require.Equal(t, "none", l5net.Inspect(udp).Transport.String())
	require.ErrorIs(t, l5net.Inspect(udp).Reason, l5net.ErrUnsupported)
}
