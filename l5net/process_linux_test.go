package l5net_test

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/l5net"
)

func peersUpgrade(t *testing.T, client, server *testenv.Peer, address string) {
	t.Helper()
	client.Dial(address).OnSHM(t)
	server.Accept().OnSHM(t)
	client.Talk(server)
}

func TestHTTPAcrossProcesses(t *testing.T) {
	server := testenv.Start(t)
	url := "http://" + server.Listen(anyPort)
	server.ServeEcho()
	client := http.Client{Transport: &http.Transport{DialContext: l5net.DialContext}, Timeout: testenv.Patience}
	defer client.CloseIdleConnections()

	for _, size := range []int{0, 1, 1000, 1 << 20} { // the last is 5 MiB, more than a ring
		var conn net.Conn
		ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{GotConn: func(i httptrace.GotConnInfo) { conn = i.Conn }})
		body := bytes.Repeat([]byte("l5net"), size)
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
		require.NoError(t, err)
		response, err := client.Do(request)
		require.NoError(t, err)
		echo, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		require.True(t, bytes.Equal(body, echo), "the echo differs")
		require.Equal(t, "shm", response.Header.Get("Transport"))
		testenv.OnSHM(t, conn)
	}
}

func TestKilledServerRestartsOnItsPort(t *testing.T) {
	address := anyPort
	for range 3 {
		server := testenv.Start(t)
		address = server.Listen(address)
		client := testenv.Dial(t, l5net.Dial, address)
		testenv.OnSHM(t, client)
		server.Accept().OnSHM(t)
		server.Say("last words")
		server.Kill()
		testenv.Hear(t, client, "last words")
		testenv.HearEOF(t, client)
	}
}

func TestClosedListenerRestartsOnItsPort(t *testing.T) {
	address := anyPort
	for range 5 {
		ln := testenv.Listen(t, l5net.Listen, address)
		address = ln.Addr().String()
		client, server := upgrades(t, l5net.Dial, ln)
		require.NoError(t, ln.Close())
		testenv.Talk(t, client, server)
	}
	client, _ := connect(t, l5net.Dial, testenv.Listen(t, net.Listen, address))
	testenv.OnTCP(t, l5net.ErrPlainPeer, client)
}

func TestClientKilledBeforeAccept(t *testing.T) {
	ln := testenv.Listen(t, l5net.Listen, anyPort)
	client := testenv.Start(t)
	client.Dial(ln.Addr().String()).OnSHM(t)
	client.Say("last words")
	client.Kill()
	server := testenv.Accept(t, ln)
	testenv.OnSHM(t, server)
	testenv.Hear(t, server, "last words")
	testenv.HearEOF(t, server)
}

func TestStoppedServer(t *testing.T) {
	server := testenv.Start(t)
	address := server.Listen(anyPort)
	server.Stop()
	client := testenv.Dial(t, l5net.Dial, address)
	testenv.OnTCP(t, l5net.ErrNoAnswer, client)
	testenv.Say(t, client, "anyone there?")

	server.Continue()
	server.Accept().OnTCP(t, l5net.ErrNoAnswer)
	server.Hear("anyone there?")
	server.Say("yes")
	testenv.Hear(t, client, "yes")
	peersUpgrade(t, testenv.Start(t), server, address)
}

func TestStoppedClient(t *testing.T) {
	ln := testenv.Listen(t, l5net.Listen, anyPort)
	client := testenv.Start(t)
	client.Dial(ln.Addr().String()).OnSHM(t)
	client.Stop()
	server := testenv.Accept(t, ln)
	testenv.OnSHM(t, server)
	testenv.Say(t, server, "for later")
	require.NoError(t, server.Close())
	upgrades(t, l5net.Dial, ln)

	client.Continue()
	client.Hear("for later")
}

// descriptors returns what the descriptors of a process refer to.
func descriptors(t *testing.T, pid int) (targets []string) {
	names, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	require.NoError(t, err)
	require.NotEmpty(t, names)
	for _, name := range names {
		if target, err := os.Readlink(name); err == nil {
			targets = append(targets, target)
		}
	}
	return targets
}

func TestNothingIsInheritedOrNamed(t *testing.T) {
	upgrades(t, l5net.Dial, testenv.Listen(t, l5net.Listen, anyPort))
	child := testenv.Start(t)
	child.LimitDescriptors(256) // its answer shows that it runs
	for _, target := range descriptors(t, child.PID()) {
		require.NotRegexp(t, "socket:|memfd:", target)
	}

	// What has no name cannot be left behind. Other programs use /dev/shm too,
	// so its listing would prove nothing.
	maps, err := os.ReadFile("/proc/self/maps")
	require.NoError(t, err)
	require.Contains(t, string(maps), "/memfd:l5net ")
	require.NotContains(t, string(maps), "/dev/shm")
	for _, target := range descriptors(t, os.Getpid()) {
		require.NotContains(t, target, "/dev/shm")
	}
}
