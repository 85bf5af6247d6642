package ss

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func run(args ...string) (status int, stdout, stderr string) {
	var out, errs strings.Builder
	return Main(args, &out, &errs), out.String(), errs.String()
}

func TestCommandLine(t *testing.T) {
	for args, text := range map[string]string{
		"-verbose":    "not defined",
		"-pid":        "needs an argument",
		"-pid nats":   `"nats" is not a process id`,
		"-pid 0":      `"0" is not a process id`,
		"-port 65536": `"65536" is not a port`,
		"-process a,": "empty",
		"8080":        `unexpected argument "8080"`,
	} {
		status, stdout, stderr := run(strings.Fields(args)...)
		require.Equal(t, 2, status, args)
		require.Empty(t, stdout)
		require.Contains(t, stderr, text)
		require.Equal(t, 1, strings.Count(stderr, "\n"), stderr)
	}
	status, stdout, _ := run("-h")
	require.Zero(t, status)
	require.Contains(t, stdout, "-port list")
}

func TestEscape(t *testing.T) {
	for text, want := range map[string]string{
		"nats-server":   "nats-server",
		"café":          "café",
		"a b\tc\n":      `a\x20b\x09c\x0a`,
		"\x1b[2J\x7f":   `\x1b[2J\x7f`,
		"\u009b\u202e":  `\xc2\x9b\xe2\x80\xae`,
		"\xff\xc3":      `\xff\xc3`,
		`not\x20escape`: `not\x5cx20escape`,
	} {
		require.Equal(t, want, escape(text))
	}
}

func TestAProcessByItsWholeName(t *testing.T) {
	f := filter{processes: []string{"kube-controller-manager"}}
	require.True(t, f.passesProcess(1, "kube-controller"))
	require.False(t, f.passesProcess(1, "kube"))
}

func TestAPortAtEitherEnd(t *testing.T) {
	f, web, other := filter{ports: []uint16{80}}, netip.MustParseAddrPort("[::1]:80"), netip.MustParseAddrPort("[::1]:5000")
	require.True(t, f.passesAddresses(web, other))
	require.True(t, f.passesAddresses(other, web))
	require.False(t, f.passesAddresses(other, netip.AddrPort{}))
}

func TestTable(t *testing.T) {
	local, peer := netip.MustParseAddrPort("[::1]:80"), netip.MustParseAddrPort("[::1]:5000")
	r := Report{
		Listeners: []Listener{{Owner{PID: 7, Process: "web"}, local, false}, {Owner{PID: 8}, local, true}},
		Connections: []*Connection{
			{Owner{PID: 7, Process: "web"}, "rdma", &local, &peer, new(uint64(0)), new(uint64(2)), 3, 4, new("mlx5_0"), new(1)},
			{Owner: Owner{PID: 7, Process: "web"}, Transport: "unix"},
		},
	}
	var out strings.Builder
	require.NoError(t, r.writeTable(&out))
	require.Equal(t, `
STATE       PID  PROCESS  TRANSPORT  LOCAL     PEER        RECV-Q  SEND-Q  READ  WRITTEN  DEVICE
listen      7    web      -          [::1]:80  -           -       -       -     -        -
listen-off  8    ?        -          [::1]:80  -           -       -       -     -        -
open        7    web      rdma       [::1]:80  [::1]:5000  0       2       3     4        mlx5_0/1
open        7    web      unix       ?         ?           ?       ?       0     0        -
`, "\n"+out.String())
}
