package l5net_test

import (
	"fmt"
	"net"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/l5net"
)

func TestTransportsVariable(t *testing.T) {
	for value, reason := range map[string]error{
		"":                 nil,
		" , ":              nil,
		"shm":              nil,
		"shm,tcp":          nil,
		"SHM Tcp":          nil,
		",shm,, shm,\ttcp": nil,
		`"rdma,shm,tcp"`:   nil,
		"tcp":              l5net.ErrDisabled,
		"TCP,shm":          l5net.ErrDisabled,
		"SHM, TCP,":        nil,
		"On":               nil,
		"1":                nil,
		"'off'":            l5net.ErrDisabled,
		"0":                l5net.ErrDisabled,
	} {
		t.Run(value, func(t *testing.T) {
			t.Setenv("L5NET_TRANSPORTS", value)
			client, server := connect(t, l5net.Dial, testenv.Listen(t, l5net.Listen, anyPort))
			if reason == nil {
				testenv.OnSHM(t, client, server)
			} else {
				testenv.OnTCP(t, reason, client, server)
			}
		})
	}
}

func only(transports ...l5net.Transport) l5net.Config { return l5net.Config{Transports: transports} }

func listenWith(t *testing.T, config l5net.Config) net.Listener {
	return testenv.Listen(t, func(network, address string) (net.Listener, error) {
		return (&l5net.ListenConfig{Config: config}).Listen(t.Context(), network, address)
	}, anyPort)
}

func TestConfigOverridesTheVariable(t *testing.T) {
	t.Setenv("L5NET_TRANSPORTS", "tcp")
	upgrades(t, (&l5net.Dialer{Config: only(l5net.SHM)}).Dial, listenWith(t, only(l5net.SHM)))
}

func TestOneEndTurnedOff(t *testing.T) {
	client, server := connect(t, l5net.Dial, listenWith(t, only(l5net.TCP)))
	testenv.OnTCP(t, l5net.ErrPlainPeer, client)
	testenv.OnTCP(t, l5net.ErrDisabled, server)

	client, server = connect(t, (&l5net.Dialer{Config: only(l5net.TCP)}).Dial, listenWith(t, l5net.Config{}))
	testenv.OnTCP(t, l5net.ErrDisabled, client)
	testenv.OnTCP(t, l5net.ErrPlainPeer, server)
}

func TestStrictDialFailsWithTheReason(t *testing.T) {
	ln := testenv.Listen(t, net.Listen, anyPort)
	for value, reason := range map[string]error{"shm": l5net.ErrPlainPeer, "unix": l5net.ErrPlainPeer} {
		t.Setenv("L5NET_TRANSPORTS", value)
		err := testenv.GoDial(t, l5net.Dial, ln.Addr().String()).Err()
		require.ErrorIs(t, err, reason)
		require.Regexp(t, "^l5net:", err.Error())
		var op *net.OpError
		require.ErrorAs(t, err, &op)
		require.Equal(t, "dial", op.Op)
	}
}

func TestStrictListenerDropsAndGoesOn(t *testing.T) {
	t.Setenv("L5NET_TRANSPORTS", "shm")
	ln := testenv.Listen(t, l5net.Listen, anyPort)
	plain := testenv.Dial(t, net.Dial, ln.Addr().String())
	accept := testenv.Go(t, ln.Accept)
	_, err := plain.Read(make([]byte, 1))
	require.ErrorIs(t, err, syscall.ECONNRESET)

	client, server := testenv.Dial(t, l5net.Dial, ln.Addr().String()), accept.Conn()
	testenv.OnSHM(t, client, server)
	testenv.Talk(t, client, server)
}

func TestNonsenseSettings(t *testing.T) {
	for _, c := range []struct{ name, value, allowed string }{
		{"L5NET_TRANSPORTS", "shm,Pigeon", "shm, unix, rdma and tcp"},
		{"L5NET_TRANSPORTS", "tcp;shm", "shm, unix, rdma and tcp"},
		{"L5NET_DIR", "true", "the path of a directory"},
		{"L5NET_PEERS", "yes", "IP addresses"},
		{"L5NET_DEBUG", "loud", "1, true, on"},
	} {
		t.Run(c.value, func(t *testing.T) {
			t.Setenv(c.name, c.value)
			inner := testenv.Listen(t, net.Listen, anyPort)
			_, dialErr := l5net.Dial("tcp", inner.Addr().String())
			_, listenErr := l5net.Listen("tcp", anyPort)
			for _, err := range []error{dialErr, listenErr, testenv.Go(t, l5net.Wrap(inner).Accept).Err()} {
				require.ErrorContains(t, err, fmt.Sprintf("l5net: %s=%q", c.name, c.value))
				require.ErrorContains(t, err, c.allowed)
			}
		})
	}
}

func TestNonsenseConfig(t *testing.T) {
	_, err := (&l5net.ListenConfig{Config: only(99)}).Listen(t.Context(), "tcp", anyPort)
	require.EqualError(t, err, "l5net: Config.Transports holds transport(99); allowed: a list of shm, unix, rdma and tcp")
}

func TestDebugVariable(t *testing.T) {
	logOf := func(value string) string {
		t.Setenv("L5NET_DEBUG", value)
		file, err := os.Create(t.TempDir() + "/stderr")
		require.NoError(t, err)
		defer file.Close()
		defer func(stderr *os.File) { os.Stderr = stderr }(os.Stderr)
		os.Stderr = file

		upgrades(t, l5net.Dial, testenv.Listen(t, l5net.Listen, anyPort))
		connect(t, l5net.Dial, testenv.Listen(t, net.Listen, anyPort))
		text, err := os.ReadFile(file.Name())
		require.NoError(t, err)
		return string(text)
	}
	for _, on := range []string{"1", "True"} {
		log := logOf(on)
		require.Regexp(t, `op=dial .* transport=shm\n`, log)
		require.Regexp(t, `op=accept .* transport=shm\n`, log)
		require.Regexp(t, `op=dial .* transport=tcp reason="`+l5net.ErrPlainPeer.Error(), log)
	}
	for _, off := range []string{"", "0", "off"} {
		require.Empty(t, logOf(off))
	}
}
