package discover_test

import (
	"io"
	"net"
	"net/netip"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/test/strictdev"
	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/internal/wire"
	"github.com/l5net/l5/l5net"
	"github.com/l5net/l5/negotiate"
)

// elsewhere puts a listener's door where no dial to 127.0.0.1 finds it.
var elsewhere = net.IPv4(127, 0, 0, 99)

func TestPeersForms(t *testing.T) {
	for _, c := range []struct{ value, in, out string }{
		{"10.0.0.1", "10.0.0.1", "10.0.0.2"},
		{"10.1.2.3/8", "10.200.0.1", "11.0.0.1"},
		{` "10.0.0.1, 192.168.0.0/16" `, "192.168.9.9", "10.0.0.2"},
		{"10.0.0.1 10.0.0.2,", "10.0.0.2", "10.0.0.3"},
		{"FD00::/8", "fd12::1", "fe00::1"},
		{"[fd00::1]", "fd00::1", "fd00::2"},
		{"::ffff:10.0.0.0/104", "10.9.9.9", "11.0.0.1"},
		{"0.0.0.0/0", "10.0.0.1", "fd00::1"},
	} {
		t.Setenv("L5NET_PEERS", c.value)
		for address, want := range map[string]bool{c.in: true, c.out: false} {
			plan, err := negotiate.Plan(l5net.Config{})
			require.NoError(t, err)
			assert.Equal(t, want, plan.Discovery().Declares(netip.MustParseAddr(address)), "%s in %s", address, c.value)
		}
	}
}

func TestPeersNonsense(t *testing.T) {
	for _, value := range []string{"everyone", "10.0.0.1:80", "10.0.0.0/33", "10.0.0", "10.0.0.1;10.0.0.2", "*", "/8"} {
		t.Setenv("L5NET_PEERS", value)
		_, err := l5net.Listen("tcp", "127.0.0.1:0")
		assert.ErrorContains(t, err, "L5NET_PEERS")
		assert.ErrorContains(t, err, value)
	}
	_, err := negotiate.Plan(l5net.Config{Peers: []netip.Prefix{{}}})
	assert.ErrorContains(t, err, "Config.Peers[0]")
}

func TestDeclaredPeersUpgrade(t *testing.T) {
	t.Setenv("L5NET_PEERS", "127.0.0.0/8")
	for name, o := range map[string]strictdev.Options{"RoCE": {}, "iWARP": {IWARP: true}} {
		t.Run(name, func(t *testing.T) {
			installFabric(t, o)
			ln, target := listenPosing(t, l5net.Config{}, elsewhere)
			accept := testenv.Go(t, ln.Accept)
			client, server := testenv.Dial(t, l5net.Dial, target.String()), accept.Conn()
			onRDMA(t, client, server)
			testenv.Talk(t, server, client)
		})
	}
}

func TestDeclaredListenerWithUpgradesOffDeclines(t *testing.T) {
	t.Setenv("L5NET_PEERS", "127.0.0.1")
	ln, target := listenPosing(t, l5net.Config{Transports: []l5net.Transport{l5net.TCP}}, elsewhere)
	accept := testenv.Go(t, ln.Accept)
	client, server := testenv.Dial(t, l5net.Dial, target.String()), accept.Conn()
	testenv.OnTCP(t, l5net.ErrDisabled, client, server)
	testenv.Talk(t, client, server)
}

func TestPlainClientInADeclaredPrefix(t *testing.T) {
	t.Setenv("L5NET_PEERS", "127.0.0.0/8")
	ln := testenv.Listen(t, l5net.Listen, "127.0.0.1:0")

	for _, first := range []string{"G", wire.Magic[:3] + "lse"} {
		client := testenv.Dial(t, net.Dial, ln.Addr().String())
		testenv.Say(t, client, first)
		server := testenv.Accept(t, ln)
		assert.ErrorIs(t, l5net.Inspect(server).Reason, l5net.ErrPlainPeer)
		testenv.Hear(t, server, first)
		testenv.Talk(t, server, client)
	}

	client, server := testenv.Dial(t, net.Dial, ln.Addr().String()), testenv.Accept(t, ln)
	assert.ErrorIs(t, l5net.Inspect(server).Reason, l5net.ErrPlainPeer)
	testenv.Talk(t, server, client)
	require.NoError(t, client.Close())
	testenv.HearEOF(t, server)
}

func TestLateHelloIsReset(t *testing.T) {
	t.Setenv("L5NET_PEERS", "127.0.0.1")
	ln := testenv.Listen(t, l5net.Listen, "127.0.0.1:0")
	client, server := testenv.Dial(t, net.Dial, ln.Addr().String()), testenv.Accept(t, ln)
	send(t, client, wire.Hello{}.Frame())
	n, err := io.Copy(io.Discard, server)
	assert.Zero(t, n)
	assert.ErrorIs(t, err, syscall.ECONNRESET)
	_, err = client.Read(make([]byte, 1))
	assert.ErrorIs(t, err, syscall.ECONNRESET)
}
