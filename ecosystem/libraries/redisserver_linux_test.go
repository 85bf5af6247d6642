package libraries_test

import (
	"bufio"
	"net/netip"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/sys/child"
	"github.com/l5net/l5/internal/test/testenv"
	"github.com/l5net/l5/l5net"
)

// startRealRedis runs a redis-server that stores nothing, until kill or the
// end of the test.
func startRealRedis(t *testing.T, address netip.AddrPort) (kill func()) {
	path, err := exec.LookPath("redis-server")
	if err != nil {
		t.Skip("needs redis-server on PATH: on Debian, apt-get install redis-server")
	}
	server, err := child.Start(exec.Command(path, "--bind", address.Addr().String(), "--port", strconv.Itoa(int(address.Port())),
		"--save", "", "--appendonly", "no", "--dir", t.TempDir()))
	require.NoError(t, err)
	t.Cleanup(server.Kill)

	const ready = "Ready to accept connections"
	said := make(chan string, 1)
	go func() {
		var log strings.Builder
		for lines := bufio.NewScanner(server); !strings.Contains(log.String(), ready) && lines.Scan(); {
			log.WriteString(lines.Text() + "\n")
		}
		said <- log.String()
	}()
	require.Contains(t, testenv.Await(t, said), ready)
	return server.Kill
}

// startGoRedis is startRealRedis for serveRedis, in a process of its own.
func startGoRedis(t *testing.T, address netip.AddrPort) (kill func()) {
	server := testenv.StartChild(t)
	testenv.Ask[testenv.None](server, "Serve", address.String())
	return server.Kill
}

type RedisChild struct{}

func (*RedisChild) Serve(address string, _ *testenv.None) error {
	ln, err := l5net.Listen("tcp", address)
	if err == nil {
		go serveRedis(ln)
	}
	return err
}
