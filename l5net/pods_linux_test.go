package l5net_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/l5net"
)

// pods returns testenv.TwoHosts with a shared directory, and no declared peers.
func pods(t testing.TB, dir string) (client, server *testenv.Peer) {
	client, server = testenv.TwoHosts(t)
	return inDir(client, dir), inDir(server, dir)
}

func inDir(p *testenv.Peer, dir string) *testenv.Peer {
	p.Setenv("L5NET_DIR", dir)
	return p
}

// routedPods returns two pods and the node that routes between them. The server is
// at serverAddress, and the client at 198.51.100.2.
func routedPods(t *testing.T, dir string) (client, node, server *testenv.Peer) {
	node, server = pods(t, dir)
	client = inDir(testenv.StartInNetwork(t), dir)
	node.IP(fmt.Sprint("link add pod type veth peer name pod netns ", client.PID()))
	for i, p := range []*testenv.Peer{node, client} {
		p.IP(fmt.Sprintf("address add 198.51.100.%d/24 dev pod", i+1))
		p.IP("link set pod up")
	}
	client.IP("route add default via 198.51.100.1")
	server.IP("route add default via 192.0.2.1")
	node.Forward()
	return client, node, server
}

// socketFiles returns those of the listeners at serverAddress.
func socketFiles(t *testing.T, dir string) []string {
	files, err := filepath.Glob(dir + "/l5net-" + serverAddress + "/*")
	require.NoError(t, err)
	return files
}

// podsUpgrade makes a first contact, and then connections that need no handshake.
func podsUpgrade(t *testing.T, client, server *testenv.Peer, address string) {
	t.Helper()
	peersUpgrade(t, client, server, address)
	for range 2 {
		peersUpgrade(t, client, server, address)
		require.Zero(t, client.SentOnTCP())
	}
}

// staysPlain has each end speak first in turn, which a stray byte or a wait for one would upset.
func staysPlain(t *testing.T, client, server *testenv.Peer, address string, why error) (dialed, accepted testenv.Report) {
	t.Helper()
	for _, ends := range [][2]*testenv.Peer{{client, server}, {server, client}} {
		dialed, accepted = client.Dial(address), server.Accept()
		dialed.OnTCP(t, why)
		require.Zero(t, client.SentOnTCP())
		ends[0].Talk(ends[1])
	}
	return dialed, accepted
}

func TestADirectoryAloneIsEnough(t *testing.T) {
	const v6 = "[2001:db8::2]:7000"
	for listenAt, targets := range map[string][]string{serverAddress: {serverAddress}, v6: {v6}, ":7000": {serverAddress, v6}} {
		t.Run(listenAt, func(t *testing.T) {
			volume, elsewhere := testenv.ShortDir(t), testenv.ShortDir(t)
			client, server := pods(t, volume)
			inDir(client, elsewhere).Mount(testenv.Volume{From: volume, At: elsewhere})
			client.DropRoot(60001)
			server.DropRoot(60002)
			server.Listen(listenAt)
			for _, target := range targets {
				podsUpgrade(t, client, server, target)
			}
			usesUnixAndLeavesNothing(t, client, server, targets[0], volume)
		})
	}
}

func TestPodsBehindARouter(t *testing.T) {
	client, node, server := routedPods(t, testenv.ShortDir(t))
	server.Listen(":7000")
	podsUpgrade(t, client, server, serverAddress)
	podsUpgrade(t, node, server, serverAddress)
	node.Listen(":7001")
	podsUpgrade(t, client, node, "192.0.2.1:7001")
}

func TestPlainPeersNeverNoticeTheDirectory(t *testing.T) {
	client, server := pods(t, testenv.ShortDir(t))
	server.ListenPlain(serverAddress)
	staysPlain(t, client, server, serverAddress, l5net.ErrPlainPeer)

	server.Listen(":7001")
	client.DialPlain("192.0.2.2:7001")
	server.Accept().OnTCP(t, l5net.ErrPlainPeer)
	server.Talk(client)
}

func TestTranslatedAddressesStayOnTCP(t *testing.T) {
	client, node, server := routedPods(t, testenv.ShortDir(t))
	node.NFT(`table ip node {
		chain in { type nat hook prerouting priority -100; ip daddr { 203.0.113.9, 198.51.100.1 } tcp dport 80 dnat to 192.0.2.2:7000; }
	}`)
	server.Listen(":7000")
	node.Listen(":7000")
	for _, address := range []string{"203.0.113.9:80", "198.51.100.1:80"} { // a cluster IP, and a published port
		dialed, accepted := staysPlain(t, client, server, address, l5net.ErrPlainPeer)
		require.True(t, dialed.Relayed, dialed.Text)
		require.True(t, accepted.Relayed, accepted.Text)
	}

	// Here the dialer finds a door, which answers at once. One that did not would give ErrNoAnswer.
	node.NFT(`table ip node { chain out { type nat hook postrouting priority 100; masquerade; }; }`)
	_, accepted := staysPlain(t, client, server, serverAddress, l5net.ErrRelayed)
	accepted.OnTCP(t, l5net.ErrRelayed)
}

func TestTwoNetworksWithTheSameAddresses(t *testing.T) {
	dir := testenv.ShortDir(t)
	client, server := pods(t, dir)
	twinClient, twinServer := pods(t, dir)
	twinServer.Listen(":7000")

	server.ListenPlain(serverAddress)
	staysPlain(t, client, server, serverAddress, l5net.ErrRelayed)

	// The twin's listener even has a plain connection with the very same addresses.
	client.SetPortRange(5000, 5000)
	twinClient.SetPortRange(5000, 5000)
	twinClient.DialPlain(serverAddress)
	client.Dial(serverAddress).OnTCP(t, l5net.ErrUntrusted)
	server.Accept()
	twinServer.Accept().OnTCP(t, l5net.ErrUntrusted)
	server.Talk(client)
	twinServer.Talk(twinClient)

	server.Retire()
	server.Listen(":7000")
	client.SetPortRange(6000, 6009)
	twinClient.SetPortRange(6010, 6019)
	podsUpgrade(t, client, server, serverAddress)
	podsUpgrade(t, twinClient, twinServer, serverAddress)
	for port := 5001; port < 5004; port++ {
		client.SetPortRange(port, port)
		twinClient.SetPortRange(port, port)
		client.Dial(serverAddress).OnSHM(t)
		twinClient.Dial(serverAddress).OnSHM(t)
		twinServer.Accept().OnSHM(t)
		server.Accept().OnSHM(t)
		client.Say("ours")
		twinClient.Say("twin")
		server.Hear("ours")
		twinServer.Hear("twin")
	}
}

// Both dialers name one connection to the twin's listener, which must believe neither.
func TestTwoNetworksWithTheSameConnectionAtOnce(t *testing.T) {
	dir := testenv.ShortDir(t)
	client, server := pods(t, dir)
	twinClient, twinServer := pods(t, dir)
	podsUpgrade(t, twinClient, twinServer, twinServer.Listen(serverAddress))
	server.ListenPlain(serverAddress)
	client.SetPortRange(5000, 5000)
	twinClient.SetPortRange(5000, 5000)

	twinServer.Stop()
	dials := []func() testenv.Report{twinClient.GoDial(serverAddress), client.GoDial(serverAddress)}
	server.Accept()
	require.Eventually(t, func() bool {
		sockets, _ := os.ReadFile(fmt.Sprintf("/proc/%d/net/tcp", twinServer.PID()))
		return strings.Contains(string(sockets), ":1388 01") // port 5000, established
	}, testenv.Patience, time.Millisecond)
	twinServer.Continue()
	for _, r := range []testenv.Report{dials[0](), dials[1](), twinServer.Accept()} {
		require.Equal(t, l5net.TCP, r.Transport)
	}
	server.Talk(client)
	twinServer.Talk(twinClient)

	// No claim has shown the wrong mark.
	server.Retire()
	client.SetPortRange(5001, 5009)
	podsUpgrade(t, client, server, server.Listen(serverAddress))
}

// A sibling gets many knocks whose connections go to the other, and then their ports come round.
func TestSiblingsInAPodWhosePortsAreUsedAgain(t *testing.T) {
	client, server := pods(t, testenv.ShortDir(t))
	server.EchoOnSharedSocket(":7000")
	client.Setenv("L5NET_TRANSPORTS", "unix")
	dial := func(port int) {
		client.SetPortRange(port, port)
		client.Time(testenv.Dials{Address: serverAddress, Count: 1, Transport: l5net.Unix})
	}
	for port := 5000; port < 5020; port++ {
		dial(port)
	}
	// Other ports come between, for longer than a door keeps a knock and the kernel's clock blurs.
	for port, began := 6000, time.Now(); port < 6020 || time.Since(began) < 200*time.Millisecond; port++ {
		dial(port)
	}
	for port := 5000; port < 5020; port++ {
		dial(port)
	}
}

func TestADirectorySharedByGroup(t *testing.T) {
	dir := testenv.ShortDir(t)
	client, server := pods(t, dir)
	require.NoError(t, errors.Join(os.Chown(dir, 0, 60010), os.Chmod(dir, 0o770)))
	client.BecomeMember(60001, 60010)
	server.BecomeMember(60002, 60010)
	podsUpgrade(t, client, server, server.Listen(serverAddress))
}

// Either end's connection works with as few descriptors as TCP's does.
func TestPodsWithFewDescriptors(t *testing.T) {
	dir := testenv.ShortDir(t)
	client, server := pods(t, dir)
	server.Listen(serverAddress)
	for spare := 1; spare <= 5; spare++ {
		dialer, listener := inDir(client.StartBeside(t), dir), inDir(server.StartBeside(t), dir)
		address := listener.Listen(fmt.Sprint("192.0.2.2:", 7000+spare))
		dialer.Listen(anyPort) // starts its netpoller
		dialer.SpareDescriptors(spare)
		listener.SpareDescriptors(spare)
		for _, ends := range []struct {
			client, server *testenv.Peer
			address        string
		}{{dialer, server, serverAddress}, {client, listener, address}} {
			dialed, accepted := ends.client.Dial(ends.address), ends.server.Accept()
			require.Equal(t, dialed.Transport, accepted.Transport)
			ends.client.Talk(ends.server)
			if spare == 5 {
				dialed.OnSHM(t)
			}
		}
	}
}

func TestSiblingsInAPod(t *testing.T) {
	dir := testenv.ShortDir(t)
	client, first := pods(t, dir)
	second := inDir(first.StartBeside(t), dir)
	for _, p := range []*testenv.Peer{first, second} {
		p.ListenBeside(":7000")
		p.EchoBytes()
	}
	dials := testenv.Dials{Address: serverAddress, Count: 40, Transport: l5net.SHM}
	client.Time(dials)
	require.Len(t, socketFiles(t, dir), 2)
	second.Kill()
	client.Time(dials)
	require.Len(t, socketFiles(t, dir), 1, "the dialer removes a dead file")
}

func TestRestartsAfterKill(t *testing.T) {
	dir := testenv.ShortDir(t)
	client, pod := pods(t, dir)
	client.DropRoot(60001)
	// In a sticky directory, only the last of these users can remove the others' files.
	for i, user := range []int{60002, 60003, 60003, 0} {
		server := inDir(pod.StartBeside(t), dir)
		server.DropRoot(user)
		server.Listen(":7000")
		require.Len(t, socketFiles(t, dir), []int{1, 2, 2, 1}[i])
		podsUpgrade(t, client, server, serverAddress)
		server.Kill()
	}
	pod.ListenPlain(serverAddress)
	staysPlain(t, client, pod, serverAddress, l5net.ErrPlainPeer)

	listenWith(t, l5net.Config{Dir: dir})
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Empty(t, left)
}

func TestAnAddressThatComesAfterListen(t *testing.T) {
	client, server := pods(t, testenv.ShortDir(t))
	server.Listen(":7000")
	server.IP("address add 192.0.2.12/24 dev wire")
	client.Dial("192.0.2.12:7000").OnTCP(t, l5net.ErrPlainPeer)
	server.Accept()
	podsUpgrade(t, client, server, "192.0.2.12:7000")
}

func TestADeletedFileComesBack(t *testing.T) {
	dir := testenv.ShortDir(t)
	client, server := pods(t, dir)
	server.Listen(serverAddress)
	require.NoError(t, os.Remove(socketFiles(t, dir)[0]))
	require.Eventually(t, func() bool {
		client.Dial(serverAddress)
		return server.Accept().Transport == l5net.SHM
	}, testenv.Patience, testenv.Patience/300)
}

func TestAClientWithTwoAddresses(t *testing.T) {
	client, server := pods(t, testenv.ShortDir(t))
	podsUpgrade(t, client, server, server.Listen(serverAddress))
	client.IP("address add 192.0.2.11/24 dev wire")
	client.IP("route add 192.0.2.2/32 dev wire src 192.0.2.11")
	peersUpgrade(t, client, server, serverAddress)
	require.NotZero(t, client.SentOnTCP(), "only a hello can show that the address is the peer's")
}

func TestANetworkThatRewritesHopLimits(t *testing.T) {
	for hops, text := range map[int]string{64: "lacks the dialer's mark", 129: "mark"} {
		t.Run(fmt.Sprint(hops), func(t *testing.T) {
			client, node, server := routedPods(t, testenv.ShortDir(t))
			podsUpgrade(t, client, server, server.Listen(serverAddress))
			// The second rule leaves no mark as it was.
			node.NFT(fmt.Sprintf(`table ip node { chain out { type filter hook postrouting priority 0; ip ttl vmap { 129-140 : goto high }; ip ttl set %d; }; chain high { ip ttl set %d; }; }`,
				hops, map[int]int{64: 64, 129: 200}[hops]))
			server.EchoBytes()
			client.Time(testenv.Dials{Address: serverAddress, Count: 3, Transport: l5net.TCP})
			r := client.Dial(serverAddress)
			r.OnTCP(t, l5net.ErrUntrusted)
			require.Contains(t, r.Text, text)
		})
	}
}

func TestTheSiblingThatHasTheConnectionEndsTheWait(t *testing.T) {
	dir := testenv.ShortDir(t)
	client, node, first := routedPods(t, dir)
	for _, p := range []*testenv.Peer{first, inDir(first.StartBeside(t), dir)} {
		p.ListenBeside(":7000")
	}
	node.NFT(`table ip node { chain out { type filter hook postrouting priority 0; ip ttl set 64; }; }`)
	client.Dial(serverAddress).OnTCP(t, l5net.ErrUntrusted)
}

func TestADirectoryOfNoUseAlone(t *testing.T) {
	good := testenv.ShortDir(t)
	client, server := pods(t, good+"/missing")
	dialed, accepted := staysPlain(t, client, server, server.Listen(serverAddress), l5net.ErrDirectory)
	accepted.OnTCP(t, l5net.ErrDirectory)
	require.Contains(t, dialed.Text, "missing: no such file")
}

func TestAPodThatIsSwitchedOffSaysSo(t *testing.T) {
	client, server := pods(t, testenv.ShortDir(t))
	server.Setenv("L5NET_DISABLE", "1")
	_, accepted := staysPlain(t, client, server, server.Listen(serverAddress), l5net.ErrDisabled)
	accepted.OnTCP(t, l5net.ErrDisabled)
}

func TestADeclaredListenerTakesKnocksInTheDirectory(t *testing.T) {
	client, server := pods(t, testenv.ShortDir(t))
	server.Setenv("L5NET_PEERS", "192.0.2.0/24")
	podsUpgrade(t, client, server, server.Listen(serverAddress))

	server.SetEnabled(false)
	_, accepted := staysPlain(t, client, server, serverAddress, l5net.ErrDisabled)
	accepted.OnTCP(t, l5net.ErrDisabled)
}
