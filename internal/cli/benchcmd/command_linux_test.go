package benchcmd

import (
	"bytes"
	"encoding/csv"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/l5net/l5/internal/cli/bench"
)

// olderBuild makes the test binary stand in for an older build, under the
// subcommand that is its value.
const olderBuild = "L5_TEST_OLDER_BUILD"

func TestMain(m *testing.M) {
	bench.RunIfChild()
	if subcommand, ok := os.LookupEnv(olderBuild); ok {
		delete(bench.Workloads, "http-close")
		delete(bench.Transports, "shm-nospin")
		args, ok := strings.CutPrefix(strings.Join(os.Args[1:], " "), subcommand)
		if !ok {
			os.Exit(2)
		}
		os.Exit(Main(strings.Fields(args), os.Stdout, os.Stderr))
	}
	os.Exit(m.Run())
}

func run(line string) (status int, stdout, stderr string) {
	var out, errs bytes.Buffer
	status = Main(strings.Fields(line), &out, &errs)
	return status, out.String(), errs.String()
}

func listen(t *testing.T) net.Listener {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { ln.Close() })
	return ln
}

func TestPipedOutputIsCSV(t *testing.T) {
	status, stdout, stderr := run("-duration 5ms ping http -rounds 2 -sizes 1,4KiB -conns 2 -transports TCP,floor,shm,")
	require.Zero(t, status, stderr)
	require.Empty(t, stderr)
	rows, err := csv.NewReader(strings.NewReader(stdout)).ReadAll()
	require.NoError(t, err)
	require.Equal(t, []string{"server_threads", "worst_rate", "cpu_us_per_message", "upgraded_share"}, rows[0][18:])
	var got []string
	for _, row := range rows {
		got = append(got, strings.Join(row[:4], " "))
		if row[1] == "tcp" {
			assert.Equal(t, "1.00", row[14])
		}
		if row[1] != "transport" {
			assert.Equal(t, map[string]string{"shm": "1.0000"}[row[1]], row[21])
		}
	}
	require.Equal(t, []string{
		"workload transport size connections",
		"ping tcp 1 2", "ping floor 1 2", "ping shm 1 2", "ping tcp 4096 2", "ping floor 4096 2", "ping shm 4096 2",
		"http tcp 1 2", "http shm 1 2", "http tcp 4096 2", "http shm 4096 2",
	}, got)
}

func TestConnectUsesARunningServer(t *testing.T) {
	ln := listen(t)
	go bench.Serve(ln) //nolint:errcheck // it ends with the listener
	status, stdout, stderr := run("-duration 5ms -rounds 1 -transports shm stream -connect " + ln.Addr().String())
	require.Zero(t, status, stderr)
	require.Contains(t, stdout, "\nstream,shm,65536,1,")
}

func TestBesideRunsWhatBothBuildsKnow(t *testing.T) {
	self, err := os.Executable()
	require.NoError(t, err)
	for _, subcommand := range []string{"bench", ""} {
		t.Setenv(olderBuild, subcommand)
		status, stdout, stderr := run("-duration 5ms -rounds 1 -transports shm,shm-nospin dial http-close -beside " + self)
		require.Zero(t, status, stderr)
		var got []string
		for line := range strings.Lines(stdout) {
			got = append(got, strings.Join(strings.Split(line, ",")[:2], " "))
		}
		require.Equal(t, []string{
			"workload transport", "dial shm", "dial shm-beside", "dial shm-nospin", "http-close shm", "http-close shm-nospin",
		}, got)
	}
}

func TestParseRowInvertsTheCSV(t *testing.T) {
	status, stdout, stderr := run("-duration 5ms -rounds 1 -transports shm -sizes 64 ping")
	require.Zero(t, status, stderr)
	read := func(text string) [][]string {
		rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
		require.NoError(t, err)
		return rows
	}
	want := read(stdout)
	var out strings.Builder
	r := parseRow(bench.Spec{Workload: "ping", Transport: "shm", Size: 64, Conns: 1}, want[0], want[1])
	require.NoError(t, newCSV(&out).print([]bench.Result{r}))
	got := read(out.String())
	for i, column := range want[0] {
		if !strings.Contains(column, "rate") && column != "cpu_us_per_message" { // these are derived
			assert.Equal(t, want[1][i], got[1][i], column)
		}
	}
}

func TestMistakesGetOneLine(t *testing.T) {
	taken, gone := listen(t), listen(t)
	go func() {
		if c, err := taken.Accept(); err == nil {
			c.Close()
		}
	}()
	gone.Close()
	for line, want := range map[string]string{
		"-nope":                             "not defined: -nope",
		"pong":                              `unknown workload "pong"; known: busy-host, busy-server, bystander`,
		"-transports tcp,pigeon":            `unknown transport "pigeon"`,
		"-sizes 0":                          `"0" is not a number from 1`,
		"-sizes 9999999m":                   "is not a number from 1",
		"-conns ,":                          "the list is empty",
		"-rounds 0":                         "must be above 0",
		"-serve :0 -connect :1":             "not both",
		"-beside l5 -connect :1":            "cannot go with",
		"-beside /no/such/l5":               "no such file",
		"-beside true":                      "not an l5 binary",
		"-transports floor http":            "none of those transports",
		"-connect " + gone.Addr().String():  "connection refused",
		"-connect " + taken.Addr().String(): "is not an l5 bench server",
		"-serve " + taken.Addr().String():   "address already in use",
	} {
		status, stdout, stderr := run(line)
		assert.NotZero(t, status, line)
		assert.Empty(t, stdout, line)
		assert.Contains(t, stderr, want, line)
		assert.Equal(t, 1, strings.Count(stderr, "\n"), line)
	}
}

func TestHelpNamesEveryWorkload(t *testing.T) {
	status, stdout, _ := run("-h")
	require.Zero(t, status)
	for name := range bench.Workloads {
		assert.Contains(t, stdout, "\n  "+name+" ")
	}
}

func TestTableIsAligned(t *testing.T) {
	var out bytes.Buffer
	result := func(transport string, done int64) bench.Result {
		spec := bench.Spec{Workload: "ping", Transport: transport, Size: 64, Conns: 1}
		upgrades := bench.Upgrades{Tried: done, Succeeded: done - 1}
		return bench.Result{Spec: spec, Done: done, Elapsed: time.Second, WorstRate: 900, Upgrades: upgrades}
	}
	require.NoError(t, newTable(&out).print([]bench.Result{result("tcp", 1000), result("shm", 2_000_000)}))
	lines := strings.Split(strings.TrimSpace(out.String()), "\n")
	require.Len(t, lines, 3)
	require.True(t, strings.HasSuffix(lines[2], " 2000.00        900   99.99%"), lines[2])
	for _, line := range lines {
		assert.Len(t, []rune(line), len([]rune(lines[0])), line)
	}
}
