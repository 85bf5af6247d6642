//go:build rdmadevice

package rdmatest

import (
	"bufio"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestGuestsHTTPExample(t *testing.T) {
	a, b := guests(t)
	t.Run("Default", func(t *testing.T) { testHTTPExample(t, "http", a, b) })
	t.Run("Pipelined", func(t *testing.T) { testHTTPExample(t, "http", a.pipelined(), b.pipelined()) })

	// The second figure is by package net's dialer, and the client's strictness now holds for that.
	t.Run("ByL5Go", func(t *testing.T) {
		output := testHTTPExample(t, "http-patched", a.with("L5NET_DEBUG=1"), b)
		require.Regexp(t, `plain TCP: +\d+ requests/s`, output)
		require.Equal(t, 2, strings.Count(output, "transport=rdma"))
	})
}

func testHTTPExample(t *testing.T, name string, a, b machine) (output string) {
	example := built(t, name)

	// The wildcard, as most servers use.
	server := b.launch(t, command{[]string{example, "-serve", ":0", "-tethered"}, b.env})
	defer server.Close()
	require.NoError(t, server.SetDeadline(time.Now().Add(patience)))
	line, err := bufio.NewReader(server).ReadString('\n')
	require.NoError(t, err)
	_, port, err := net.SplitHostPort(strings.TrimSpace(strings.TrimPrefix(line, "listening on")))
	require.NoError(t, err)

	// Its comparison with plain TCP would be a plain client from a declared
	// peer on iWARP, so only the first figure is required.
	output = call[string](a.strict().start(t), "Run", []string{example, "-connect", net.JoinHostPort(b.address.String(), port)})
	t.Log(output)
	require.Contains(t, output, "transport: rdma\nl5net:")

	require.NoError(t, server.CloseWrite())
	_, err = io.Copy(io.Discard, server)
	require.NoError(t, err)
	return output
}
