package l5net_test

import (
	"net/netip"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/handshake"
	"github.com/l5net/l5/internal/sys/sock"
	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/internal/wire"
	"github.com/l5net/l5/l5net"
)

// In these tests, this process is the stranger: it shares the directory with two
// pods, and no network.

var podAddress = netip.MustParseAddrPort(serverAddress)

func receive(t *testing.T, c *handshake.Conn) (wire.Frame, error) {
	return c.Receive(t.Context(), time.Now().Add(testenv.Patience))
}

// squat publishes a door for serverAddress, and returns its file's path.
func squat(t *testing.T, dir string) (door *sock.Unix, path string) {
	before := socketFiles(t, dir)
	door, _, err := sock.Dir(dir).Publish(podAddress)
	require.NoError(t, err)
	t.Cleanup(door.Close)
	for _, path = range socketFiles(t, dir) {
		if len(before) == 0 || path != before[0] {
			break
		}
	}
	return door, path
}

func nextKnock(t *testing.T, door *sock.Unix) (*handshake.Conn, wire.Frame) {
	require.NoError(t, handshake.AwaitReadable(t.Context(), door, time.Now().Add(testenv.Patience)))
	socket, err := door.TryAccept()
	require.NoError(t, err)
	c := handshake.NewConn(socket)
	t.Cleanup(func() { c.Close(nil) })
	f, err := receive(t, c)
	require.NoError(t, err)
	return c, f
}

func dialFile(t *testing.T, path string) *handshake.Conn {
	socket, _, err := sock.Dial(path)
	require.NoError(t, err)
	socket.AllowDescriptors()
	t.Cleanup(socket.Close)
	return handshake.NewConn(socket)
}

func TestAStrangerClaimsAPlainServersConnection(t *testing.T) {
	for _, mark := range []uint8{0, 64, 255} {
		dir := testenv.ShortDir(t)
		client, server := pods(t, dir)
		server.ListenPlain(serverAddress)
		door, _ := squat(t, dir)
		dial := client.GoDial(serverAddress)
		c, _ := nextKnock(t, door)
		require.NoError(t, c.Send(wire.Claim{Mark: mark}.Frame()))
		dial().OnTCP(t, l5net.ErrUntrusted)
		server.Accept()
		client.Talk(server)

		staysPlain(t, client, server, serverAddress, l5net.ErrUntrusted)
		require.False(t, door.Readable(), "it gets no second guess")
	}
}

func TestAStrangerKnocksInAPlainClientsName(t *testing.T) {
	for _, kind := range []wire.Kind{wire.KindKnock, wire.KindRelay, wire.KindWatch} {
		dir := testenv.ShortDir(t)
		client, server := pods(t, dir)
		server.Listen(serverAddress)
		client.SetPortRange(5000, 5000)
		client.DialPlain(serverAddress)

		c := dialFile(t, socketFiles(t, dir)[0])
		knock := wire.Knock{Source: netip.MustParseAddrPort("192.0.2.1:5000"), Target: podAddress}.Frame()
		knock.Kind = kind
		require.NoError(t, c.Send(knock))
		f, err := receive(t, c)
		require.NoError(t, err)
		require.Equal(t, wire.KindDecline, f.Kind)

		require.Equal(t, l5net.TCP, server.Accept().Transport)
		server.Talk(client)
	}
}

// The stranger has a door of its own, and so learns the addresses of a marked connection.
func TestAStrangerKnocksInAnotherDialersName(t *testing.T) {
	dir := testenv.ShortDir(t)
	client, server := pods(t, dir)
	server.Listen(serverAddress)
	genuine := socketFiles(t, dir)[0]
	door, _ := squat(t, dir)
	server.Stop()
	dial := client.GoDial(serverAddress)
	near, knock := nextKnock(t, door)
	near.Close(l5net.ErrDisabled) // which makes the true dialer withdraw
	dial().OnTCP(t, l5net.ErrDisabled)
	far := dialFile(t, genuine)
	require.NoError(t, far.Send(knock))
	server.Continue()
	f, err := receive(t, far)
	require.NoError(t, err)
	require.Equal(t, wire.KindDecline, f.Kind)
	server.Accept().OnTCP(t, l5net.ErrUntrusted)
	server.Talk(client)
}

// The stranger moves the listener's file away, puts its own under that name, and passes
// each message on.
func TestAStrangerInTheMiddleGetsNoMemory(t *testing.T) {
	dir := testenv.ShortDir(t)
	client, server := pods(t, dir)
	server.Listen(serverAddress)
	name, moved := socketFiles(t, dir)[0], filepath.Join(dir, "moved")
	door, own := squat(t, dir)
	require.NoError(t, os.Rename(name, moved))
	require.NoError(t, os.Rename(own, name))

	client.Setenv("L5NET_TRANSPORTS", "shm,tcp")
	dial := client.GoDial(serverAddress)
	near, knock := nextKnock(t, door)
	far := dialFile(t, moved)
	require.NoError(t, far.Send(knock))
	for _, hop := range [][2]*handshake.Conn{{far, near}, {near, far}} { // the claim, and the go
		f, err := receive(t, hop[0])
		require.NoError(t, err)
		require.NoError(t, hop[1].Send(f))
	}
	_, err := receive(t, far)
	require.Error(t, err, "an offer has come")
	near.Close(nil)

	require.Equal(t, l5net.TCP, dial().Transport)
	require.Equal(t, l5net.TCP, server.Accept().Transport)
	client.Talk(server)
}

func TestAStrangersJunkIsPassedOver(t *testing.T) {
	dir, outside := testenv.ShortDir(t), testenv.ShortDir(t)
	victim, err := sock.Listen(outside + "/l5net-00000000000000aa.sock")
	require.NoError(t, err)
	defer victim.Close()
	require.NoError(t, os.Symlink(outside, dir+"/l5net-192.0.2.2:7001"))
	squat(t, dir) // it never answers
	folder := dir + "/l5net-" + serverAddress
	require.NoError(t, os.Symlink(outside+"/l5net-00000000000000aa.sock", folder+"/l5net-00000000000000bb.sock"))
	require.NoError(t, syscall.Mkfifo(folder+"/l5net-00000000000000cc.sock", 0o666))
	require.NoError(t, os.Mkdir(folder+"/l5net-00000000000000dd.sock", 0o777))
	require.NoError(t, syscall.Mkfifo(dir+"/l5net-192.0.2.2:7002", 0o666))

	client, server := pods(t, dir)
	podsUpgrade(t, client, server, server.Listen(serverAddress))
	for _, address := range []string{"192.0.2.2:7001", "192.0.2.2:7002"} {
		_, accepted := staysPlain(t, client, server, server.Listen(address), l5net.ErrDirectory)
		accepted.OnTCP(t, l5net.ErrDirectory)
	}
	require.False(t, victim.Readable())
	left, err := os.ReadDir(outside)
	require.NoError(t, err)
	require.Len(t, left, 1)
}
