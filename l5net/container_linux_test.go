package l5net_test

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/l5net"
)

func TestSidecars(t *testing.T) {
	host, a, b := testenv.Start(t), testenv.StartSidecar(t, 60001), testenv.StartSidecar(t, 60002)
	for _, ends := range [][2]*testenv.Peer{{host, a}, {a, host}, {a, b}} {
		peersUpgrade(t, ends[0], ends[1], ends[1].Listen(anyPort))
	}
}

const serverAddress = "192.0.2.2:7000" // in the namespaces of testenv.TwoHosts

// containers returns declared peers in network namespaces of their own.
func containers(t *testing.T, clientDir, serverDir string) (client, server *testenv.Peer) {
	client, server = testenv.TwoHosts(t)
	for p, dir := range map[*testenv.Peer]string{client: clientDir, server: serverDir} {
		p.Setenv("L5NET_PEERS", "192.0.2.0/24")
		p.Setenv("L5NET_DIR", dir)
	}
	return client, server
}

func TestContainersWithASharedDirectory(t *testing.T) {
	volume, elsewhere := testenv.ShortDir(t), testenv.ShortDir(t)
	client, server := containers(t, elsewhere, ` "`+volume+`/" `)
	client.Mount(testenv.Volume{From: volume, At: elsewhere})
	client.DropRoot(60001)
	server.DropRoot(60002)
	peersUpgrade(t, client, server, server.Listen(serverAddress))
	usesUnixAndLeavesNothing(t, client, server, serverAddress, volume)
}

// usesUnixAndLeavesNothing closes the server's listener.
func usesUnixAndLeavesNothing(t *testing.T, client, server *testenv.Peer, address, volume string) {
	t.Helper()
	client.Setenv("L5NET_TRANSPORTS", "unix,tcp")
	client.Dial(address).On(t, l5net.Unix, l5net.ErrDisabled)
	server.Accept().On(t, l5net.Unix, l5net.ErrDisabled)
	client.Talk(server)

	server.Retire()
	left, err := os.ReadDir(volume)
	require.NoError(t, err)
	require.Empty(t, left)
}

func TestDirectoriesOfNoUse(t *testing.T) {
	good, other, readOnly := testenv.ShortDir(t), testenv.ShortDir(t), testenv.ShortDir(t)
	missing, long := filepath.Join(good, "missing"), filepath.Join(good, strings.Repeat("x", 80))
	require.NoError(t, os.Mkdir(long, 0o700))
	for name, c := range map[string]struct{ client, server, phrase string }{
		"missing at the listener": {good, missing, missing + ": bind: no such file"},
		"missing at the dialer":   {missing, good, missing + ": no such file"},
		"read-only":               {readOnly, readOnly, readOnly + ": bind: read-only"},
		"long at the listener":    {good, long, long + ": its path has"},
		"long at the dialer":      {long, good, long + ": its path has"},
		"not shared":              {other, good, other + ": the peer's socket is not in it"},
		"unset at the listener":   {good, "", "L5NET_DIR is not set"},
		"unset at the dialer":     {"", good, "the dialer does not"},
	} {
		t.Run(name, func(t *testing.T) {
			client, server := containers(t, c.client, c.server)
			server.Mount(testenv.Volume{From: readOnly, At: readOnly, ReadOnly: true})
			for _, r := range []testenv.Report{client.Dial(server.Listen(serverAddress)), server.Accept()} {
				r.OnTCP(t, l5net.ErrDirectory)
				require.Contains(t, r.Text, c.phrase)
			}
			client.Talk(server)
		})
	}
}

func TestADeadProcessesSocketIsCleared(t *testing.T) {
	dir := testenv.ShortDir(t)
	listen := func(name string) *net.UnixListener {
		ln, err := net.ListenUnix("unix", &net.UnixAddr{Name: filepath.Join(dir, name)})
		require.NoError(t, err)
		ln.SetUnlinkOnClose(false)
		t.Cleanup(func() { _ = ln.Close() })
		return ln
	}
	const dead, live, foreign = "l5net-00000000000000aa.sock", "l5net-00000000000000bb.sock", "postgres.sock"
	listen(live)
	require.NoError(t, listen(dead).Close())
	require.NoError(t, listen(foreign).Close())

	listenWith(t, l5net.Config{Dir: dir})
	left, err := filepath.Glob(dir + "/*")
	require.NoError(t, err)
	require.Equal(t, []string{filepath.Join(dir, live), filepath.Join(dir, foreign)}, left)
}
